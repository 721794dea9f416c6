use pulldown_cmark::{Options, Parser, html};

fn section(n: u64) -> String {
    let word = n * 2654435761 % 99991;
    format!(
        "## Part {n}\n\nSome *light*, **heavy _and nested_** text &amp; `code {word}` with a [link][r{n}] and\n\
         a \"quoted\" note[^{n}] -- ~~struck~~ <b>raw</b>.\n\n> 1. first {word:x}\n>    - [x] inner\n> 2. second\n\n\
         | key | value |\n|:--|--:|\n| {n} | {word} |\n\n```c\nint x = {word} < 3;\n```\n\n\
         [r{n}]: /page/{word} 'Title'\n\n[^{n}]: Footnote {word}.\n\n"
    )
}

fn main() {
    let (mut length, mut hash) = (0, 0u64);
    for document in 0..400 {
        let text: String = (document..document + 100).map(section).collect();
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
        length += page.len();
        hash = page.bytes().fold(hash, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    }
    println!("{length} {hash:x}");
}
