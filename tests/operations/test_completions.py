import os
import pty
import shutil
import subprocess

import pytest

from rigs.programs import O3, run

CASES = [("o3 snap", "snapshot"), ("o3 server --ephem", "--ephemeral"), ("o3 user key rot", "rotate")]


def script_for(shell, file):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    file.write_text(run(O3, "completions", shell).stdout)
    return file


def press_tab(shell, home, set_up, lines):
    """Types each line and a tab at an interactive shell, whose `o3` notes the words that it gets."""
    keyboard, terminal = pty.openpty()
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "TERM": "vt100"}
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", *shell], cwd=home, env=env, **ends) as process:
        try:
            for number, line in enumerate([f'{set_up}; o3() {{ echo "$*" >> typed; }}', *(f"{it}\t" for it in lines)]):
                # Until the shell prompts, the terminal itself would take the tab.
                os.write(keyboard, f'{line}; PS1="<$(({number}+100))>"\n'.encode())
                shown = b""
                while f"<{number + 100}>".encode() not in shown:
                    shown += os.read(keyboard, 4096)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    return (home / "typed").read_text().splitlines()


@pytest.mark.parametrize(
    ("shell", "set_up"),
    [(["bash", "--norc"], "source _o3"), (["zsh", "-f"], "fpath+=$PWD; autoload compinit; compinit -u -D")],
    ids=["bash", "zsh"],
)
def test_a_tab_completes_commands_flags_values_and_files(tmp_path, shell, set_up):
    script_for(shell[0], tmp_path / "_o3")
    (tmp_path / "settings.toml").touch()
    cases = [*CASES, ("o3 server --log-format j", "json"), ("o3 server --config sett", "settings.toml")]
    typed = press_tab(shell, tmp_path, set_up, [line for line, _ in cases])
    assert [line.split()[-1].rstrip("=") for line in typed] == [word for _, word in cases]


def test_fish_completes(tmp_path):
    script = script_for("fish", tmp_path / "o3.fish")
    for line, word in CASES:
        command = ("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line)
        assert run(*command, env={"HOME": str(tmp_path)}).stdout.split()[0] == word


def test_help_ends_with_examples_and_keeps_its_notes():
    notes, examples = run(O3, "fs", "--help").stdout.split("Examples:\n")
    assert "Exit status" in notes
    assert "  o3 fs mkdir -p /s3v/photos/2027/march\n" in examples
