//! Small random changes to a text's tokens, which leave its delimiters balanced.

use fastrand::Rng;
use proc_macro2::{Group, Spacing, TokenStream, TokenTree};

/// Tokens that the samples lack, to put in place of theirs.
const STRANGERS: &str = r#"
    _ self Self r#v r#fn é 'a 'static mut ref move async unsafe const return dyn impl as
    0 1.5 0x10 1u8 340282366920938463463374607431768211456 "{v} {} {0} {r#fn} {{" b'x' true
    () (,) (v,) [] [0] [0; 2] [1, 2, 3, 4] [..] [0..] [[0..1, 0..1], 2] {} { break } { let v; }
    .. ..= & && * - ! ? @ | || # :: < > -> => $
"#;

/// A token tree, or marks that are joined, as in `+=` and `'label`.
type Word = Vec<TokenTree>;

pub fn mutant(sample: &str, random: &mut Rng) -> String {
    let mut tokens: TokenStream = sample.parse().unwrap();
    let spare = [every_word(tokens.clone()), words(STRANGERS.parse().unwrap())];
    for _ in 0..random.choice([1, 1, 1, 2, 2, 4]).unwrap() {
        let count = every_word(tokens.clone()).len().max(1);
        let (mut target, spare) = (Some(random.usize(..count)), random.choice(&spare).unwrap());
        tokens = at_word(tokens, &mut target, &mut |words, at| change(words, at, spare, random));
    }
    tokens.to_string()
}

fn change(words: &mut Vec<Word>, at: usize, spare: &[Word], random: &mut Rng) {
    let (other, end) = (random.usize(..words.len()), words.len().min(at + random.usize(1..=4)));
    // A word of the same kind is the likeliest to get past the parser.
    let kind = |word: &Word| std::mem::discriminant(&word[0]);
    let alike: Vec<_> = spare.iter().filter(|word| kind(word) == kind(&words[at])).collect();
    let any = random.choice(spare).unwrap();
    match random.u8(..12) {
        0 => _ = words.remove(at),
        1 => _ = words.drain(at..end),
        2 => words.swap(at, other),
        3 => _ = words.splice(at..at, words[at..end].to_vec()),
        4 => words.insert(at, any.clone()),
        5 => words[at] = any.clone(),
        6 => _ = words.splice(at..end, [any.clone()]),
        _ => words[at] = random.choice(alike).unwrap_or(any).clone(),
    }
}

/// Calls `change` on the list that holds word number `target`, counting into delimiters.
fn at_word(
    tokens: TokenStream,
    target: &mut Option<usize>,
    change: &mut impl FnMut(&mut Vec<Word>, usize),
) -> TokenStream {
    let mut words = words(tokens);
    for at in 0..words.len() {
        let Some(left) = *target else { break };
        *target = left.checked_sub(1);
        if left == 0 {
            change(&mut words, at);
        } else if let [TokenTree::Group(group)] = &mut words[at][..] {
            *group = Group::new(group.delimiter(), at_word(group.stream(), target, change));
        }
    }
    words.into_iter().flatten().collect()
}

fn words(tokens: TokenStream) -> Vec<Word> {
    let is_joined = |token: &TokenTree, _: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
    Vec::from_iter(tokens).chunk_by(is_joined).map(Vec::from).collect()
}

fn every_word(tokens: TokenStream) -> Vec<Word> {
    let with_inner = |word: Word| match &word[..] {
        [TokenTree::Group(group)] => [every_word(group.stream()), vec![word]].concat(),
        _ => vec![word],
    };
    words(tokens).into_iter().flat_map(with_inner).collect()
}
