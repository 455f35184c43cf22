//! Text with wildcards and policy variables. Matching never goes back over a `*`, so it takes no exponential time.

use super::json::Parsed;
use super::truth::Truth;

/// Each `?` or variable after a `*` may be tried at each place in a text.
const MAX_SLOW_PIECES: usize = 256;
/// A user is its own id and its own account, so all of these are its name.
const VARIABLES: [&str; 3] = ["aws:username", "aws:userid", "aws:PrincipalAccount"];

enum Piece {
    Text(String),
    /// The caller's name, or else this default.
    Name(Option<String>),
    AnyCharacter,
    AnyText,
}

pub struct Pattern(Vec<Piece>);

/// Reads the patterns of one policy.
pub struct Syntax {
    has_variables: bool,
    slow_pieces: usize,
}

impl Syntax {
    pub fn new(has_variables: bool) -> Self {
        Self { has_variables, slow_pieces: 0 }
    }

    pub fn with_wildcards(&mut self, text: &str) -> Parsed<Pattern> {
        self.parse(text, true)
    }

    pub fn exact(&mut self, text: &str) -> Parsed<Pattern> {
        self.parse(text, false)
    }

    fn parse(&mut self, mut text: &str, has_wildcards: bool) -> Parsed<Pattern> {
        let mut pieces = Vec::new();
        while let Some(first) = text.chars().next() {
            text = &text[first.len_utf8()..];
            let piece = match first {
                '*' if has_wildcards => Piece::AnyText,
                '?' if has_wildcards => Piece::AnyCharacter,
                '$' if self.has_variables && text.starts_with('{') => {
                    let (inside, rest) = text[1..].split_once('}').ok_or("a policy variable lacks its }")?;
                    text = rest;
                    variable(inside)?
                }
                _ => Piece::Text(first.into()),
            };
            self.slow_pieces += usize::from(matches!(piece, Piece::AnyCharacter | Piece::Name(_)));
            match (pieces.last_mut(), piece) {
                (Some(Piece::Text(last)), Piece::Text(more)) => last.push_str(&more),
                (Some(Piece::AnyText), Piece::AnyText) => {}
                (_, piece) => pieces.push(piece),
            }
        }
        if self.slow_pieces > MAX_SLOW_PIECES {
            return Err(format!("a policy may have {MAX_SLOW_PIECES} variables and ? wildcards in all"));
        }
        Ok(Pattern(pieces))
    }
}

fn variable(inside: &str) -> Parsed<Piece> {
    if matches!(inside, "*" | "?" | "$") {
        return Ok(Piece::Text(inside.into()));
    }
    let (name, default) = inside.split_once(',').map_or((inside, None), |(name, default)| (name, Some(default)));
    if !VARIABLES.iter().any(|known| known.eq_ignore_ascii_case(name.trim())) {
        return Err(format!("the policy variable {name:.64} is not one of {}", VARIABLES.join(", ")));
    }
    let unquote = |default: &str| Some(default.trim().strip_prefix('\'')?.strip_suffix('\'')?.to_owned());
    let default = default.map(|default| unquote(default).ok_or("a variable's default must be in single quotes"));
    Ok(Piece::Name(default.transpose()?))
}

impl Piece {
    /// What it spells, unless it is a wildcard or a variable with no value.
    fn text<'a>(&'a self, name: Option<&'a str>) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Name(default) => name.or(default.as_deref()),
            Self::AnyCharacter | Self::AnyText => None,
        }
    }

    fn strip_from_start<'t>(&self, text: &'t str, name: Option<&str>) -> Option<&'t str> {
        match self {
            Self::AnyCharacter => text.strip_prefix(|_| true),
            _ => text.strip_prefix(self.text(name)?),
        }
    }

    fn strip_from_end<'t>(&self, text: &'t str, name: Option<&str>) -> Option<&'t str> {
        match self {
            Self::AnyCharacter => text.strip_suffix(|_| true),
            _ => text.strip_suffix(self.text(name)?),
        }
    }
}

/// In each method, `name` is the caller's. A pattern whose variable has no value matches nothing.
impl Pattern {
    pub fn matches(&self, text: &str, name: Option<&str>) -> bool {
        let mut runs = self.0.split(|piece| matches!(piece, Piece::AnyText));
        let Some(rest) = strip_run(runs.next().unwrap_or_default(), text, name) else { return false };
        let Some(last) = runs.next_back() else { return rest.is_empty() };
        let middle = last.iter().try_rfold(rest, |text, piece| piece.strip_from_end(text, name));
        // Taking each run at its first place leaves the most room for the others.
        middle.and_then(|middle| runs.try_fold(middle, |text, run| after_first(run, text, name))).is_some()
    }

    /// Whether it matches the texts that start so.
    pub(super) fn matches_from(&self, start: &str, name: Option<&str>) -> Truth {
        if matches!(self.0.last(), Some(Piece::AnyText)) && self.matches(start, name) {
            return Truth::Always;
        }
        let mut rest = start;
        for piece in &self.0 {
            let reaches_past = rest.is_empty() || piece.text(name).is_some_and(|text| text.starts_with(rest));
            if reaches_past || matches!(piece, Piece::AnyText) {
                return Truth::Perhaps;
            }
            let Some(shorter) = piece.strip_from_start(rest, name) else { return Truth::Never };
            rest = shorter;
        }
        if rest.is_empty() { Truth::Perhaps } else { Truth::Never }
    }

    /// The text before its first wildcard or variable.
    pub fn fixed_start(&self) -> &str {
        if let Some(Piece::Text(text)) = self.0.first() { text } else { "" }
    }

    pub fn has_variable(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Name(_)))
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.0[..], [] | [Piece::Text(_)])
    }
}

fn strip_run<'t>(run: &[Piece], text: &'t str, name: Option<&str>) -> Option<&'t str> {
    run.iter().try_fold(text, |text, piece| piece.strip_from_start(text, name))
}

fn after_first<'t>(run: &[Piece], text: &'t str, name: Option<&str>) -> Option<&'t str> {
    match run {
        [Piece::Text(wanted)] => text.split_once(wanted.as_str()).map(|(_, rest)| rest),
        _ => (0..=text.len()).find_map(|start| strip_run(run, text.get(start..)?, name)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pattern(text: &str) -> Pattern {
        Syntax::new(true).with_wildcards(text).unwrap()
    }

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['*', rest @ ..], _) => (0..=text.len()).any(|skipped| by_definition(rest, &text[skipped..])),
            ([wanted, rest @ ..], [first, others @ ..]) => {
                [*first, '?'].contains(wanted) && by_definition(rest, others)
            }
            _ => false,
        }
    }

    #[test]
    fn variables_are_text_and_never_wildcards() {
        let home = pattern("home/${aws:username}/*");
        assert!(home.matches("home/ann/a", Some("ann")));
        assert!(!home.matches("home/bob/a", Some("ann")) && !home.matches("home//a", None));
        assert!(pattern("${aws:username, 'all'}${*}${$}").matches("all*$", None));
        assert!(!pattern("${*}").matches("a", None));
        assert!(Syntax::new(false).exact("${aws:username}*").unwrap().matches("${aws:username}*", Some("ann")));
    }

    #[test]
    fn many_stars_take_no_exponential_time() {
        assert!(!pattern(&("*a".repeat(500) + "*b*")).matches(&"a".repeat(30_000), None));
        assert!(Syntax::new(true).with_wildcards(&"*?".repeat(MAX_SLOW_PIECES + 1)).is_err());
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 4000, ..crate::seeded() })]

        #[test]
        fn it_matches_as_wildcards_are_defined(given in "[aé/*?N]{0,6}", start in "[aé/]{0,4}", end in "[aé/]{0,3}") {
            let characters = |text: &str| text.chars().collect::<Vec<_>>();
            let (parsed, text) = (pattern(&given.replace('N', "${aws:username}")), format!("{start}{end}"));
            let expected = by_definition(&characters(&given.replace('N', "aa")), &characters(&text));
            prop_assert_eq!(parsed.matches(&text, Some("aa")), expected);
            prop_assert_ne!(parsed.matches_from(&start, Some("aa")), Truth::from(!expected));
        }
    }
}
