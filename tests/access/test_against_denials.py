"""No sequence of allowed calls reaches a state that a Deny forbids reaching directly."""

from contextlib import closing
from random import Random

import pytest

from rigs.denials import Breach, Game

CALLS_IN_A_GAME = 30


def play(root, player, rng, games, hole=None):
    changes = 0
    for _ in range(games):
        with closing(Game(root, player, rng)) as game:
            changes += sum(game.play(hole) for _ in range(CALLS_IN_A_GAME))
    return changes


@pytest.mark.parametrize("part", range(4))
def test_random_calls_under_random_denials(root, user, seed, part):
    games = 20
    assert play(root, user, Random(f"{seed} {part}"), games) > games * CALLS_IN_A_GAME / 10


@pytest.mark.parametrize(
    "hole", ["get", "copy", "rename", "rename a directory", "append", "restore", "batch of a version"]
)
def test_a_call_that_skips_its_checks_is_caught(root, user, seed, hole):
    with pytest.raises(Breach, match=f"^by {hole},"):
        play(root, user, Random(seed), 200, hole)
