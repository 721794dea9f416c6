//! LLVM's pipeline syntax: `a,b<parameter>,adaptor(c,d)`.

/// Real pipelines nest four deep.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq)]
pub struct Element<'t> {
    pub name: &'t str,
    /// What stands between the angle brackets.
    pub params: &'t str,
    pub inner: Option<Vec<Element<'t>>>,
}

pub fn parse(text: &str) -> Result<Vec<Element<'_>>, String> {
    let mut rest = text;
    let elements = list(&mut rest, 0)?;
    if rest.is_empty() { Ok(elements) } else { Err(format!("unexpected '{rest}' in the pipeline")) }
}

fn eat(rest: &mut &str, token: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(token).inspect(|after| *rest = after.trim_start()).is_some()
}

fn list<'t>(rest: &mut &'t str, depth: usize) -> Result<Vec<Element<'t>>, String> {
    if depth > MAX_DEPTH {
        return Err(format!("the pipeline nests more than {MAX_DEPTH} deep"));
    }
    *rest = rest.trim_start();
    if rest.is_empty() || rest.starts_with(')') {
        return Ok(Vec::new());
    }
    let mut elements = vec![element(rest, depth)?];
    while eat(rest, ',') {
        elements.push(element(rest, depth)?);
    }
    Ok(elements)
}

fn element<'t>(rest: &mut &'t str, depth: usize) -> Result<Element<'t>, String> {
    let name;
    (name, *rest) = rest.split_at(rest.find([',', '(', ')', '<']).unwrap_or(rest.len()));
    let mut element = Element { name: name.trim(), params: "", inner: None };
    if element.name.is_empty() {
        return Err(format!("a pass name is missing before '{rest}' in the pipeline"));
    }
    if eat(rest, '<') {
        (element.params, *rest) = rest.split_once('>').ok_or_else(|| format!("'{name}<' has no '>'"))?;
    }
    if eat(rest, '(') {
        element.inner = Some(list(rest, depth + 1)?);
        if !eat(rest, ')') {
            return Err(format!("'{name}(' has no ')'"));
        }
    }
    Ok(element)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_nesting_parameters_and_spaces() {
        let leaf = |name, params| Element { name, params, inner: None };
        let inner = Some(vec![leaf("sroa", "modify-cfg"), leaf("gvn", "")]);
        let expected = vec![Element { name: "function", params: "", inner }, leaf("globaldce", "")];
        assert_eq!(parse(" function( sroa<modify-cfg>, gvn ) , globaldce"), Ok(expected));
    }

    #[test]
    fn names_what_is_unbalanced() {
        assert_eq!(parse("function(sroa"), Err("'function(' has no ')'".into()));
        assert_eq!(parse("sroa)"), Err("unexpected ')' in the pipeline".into()));
        assert_eq!(parse("sroa<x"), Err("'sroa<' has no '>'".into()));
        assert!(parse("sroa,,gvn").unwrap_err().starts_with("a pass name is missing"));
    }
}
