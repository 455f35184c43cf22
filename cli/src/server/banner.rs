//! What a server prints once it serves.

use std::borrow::Cow;

use super::root_key::{RootKey, Secret};
use super::site::Site;

/// It shows a secret only on the start that made it, and keeps a lasting one out of what may be a log.
pub fn banner(site: &Site, key: &RootKey, is_terminal: bool) -> String {
    let secret = match &key.secret {
        Secret::New { secret_key, .. } if is_terminal || site.gateway.is_ephemeral => quote(secret_key).into_owned(),
        Secret::New { file, .. } | Secret::Kept { file } => {
            format!("\"$(sed -n 's/^O3_SECRET_KEY=//p' {})\"", quote(&file.to_string_lossy()))
        }
        Secret::Supplied | Secret::Elsewhere => "\"$O3_SECRET_KEY\"".into(),
    };
    let console = site.console_url().map(|url| format!("Its console is at {url}\n"));
    let trust = site.ca_bundle.as_ref().map(|file| format!(" AWS_CA_BUNDLE={}", quote(&file.to_string_lossy())));
    let note = match site.gateway.is_ephemeral {
        true => "It is ephemeral: all that it stores is gone when it stops".into(),
        false => note(key),
    };
    format!(
        "Ozonide is serving S3 at {}://{}\n{}\n  \
         AWS_ACCESS_KEY_ID={} AWS_SECRET_ACCESS_KEY={secret} AWS_DEFAULT_REGION={}{} aws --endpoint-url {} s3 ls\n\n\
         {note}",
        site.scheme(),
        site.s3,
        console.unwrap_or_default(),
        quote(&key.access_key),
        quote(&site.gateway.region),
        trust.unwrap_or_default(),
        quote(&site.s3_url()),
    )
}

/// Says where the root key is.
pub fn note(key: &RootKey) -> String {
    match &key.secret {
        Secret::New { file, .. } => format!("This new root key is kept in {}", file.display()),
        Secret::Kept { file } => format!("The root key is in {}", file.display()),
        Secret::Supplied => "The root key is the one given in O3_ACCESS_KEY and O3_SECRET_KEY".into(),
        Secret::Elsewhere => "The root key was set on an earlier start, or on another node".into(),
    }
}

/// One word for a POSIX shell.
fn quote(text: &str) -> Cow<'_, str> {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-./:@_".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Runs the printed command, with an `aws` that shows what it was given.
    fn paste(secret: Secret, address: &str) -> String {
        let site = Site { gateway: Default::default(), s3: address.parse().unwrap(), console: None, ca_bundle: None };
        let banner = banner(&site, &RootKey { access_key: "id".into(), secret }, true);
        let command = banner.lines().find(|line| line.trim_start().starts_with("AWS_")).unwrap();
        let script = format!("aws() {{ echo \"$AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY $2\"; }}\n{command}");
        let output = Command::new("sh").args(["-c", &script]).env("O3_SECRET_KEY", "a $b").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn a_shell_finds_the_secret_wherever_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("it's a \"$(key)\"");
        std::fs::write(&file, "O3_ACCESS_KEY=id\nO3_SECRET_KEY=kept\n").unwrap();

        let new = Secret::New { secret_key: "n'e$w".into(), file: file.clone() };
        assert_eq!(paste(new, "127.0.0.2:1"), "id n'e$w http://127.0.0.2:1\n");
        assert_eq!(paste(Secret::Kept { file }, "0.0.0.0:2"), "id kept http://127.0.0.1:2\n");
        assert_eq!(paste(Secret::Supplied, "[::]:3"), "id a $b http://[::1]:3\n");
    }
}
