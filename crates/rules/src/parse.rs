//! The text of one rule becomes a syntax tree.

use crate::op::{Fact, Op, flag};
use crate::rule::Kind;

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Name(String),
    Node {
        kind: Kind,
        args: Vec<Expr>,
        flags: u16,
        optional_flags: u16,
    },
    /// `name@expression`
    Bind(String, Box<Expr>),
    /// `expression!`
    SingleUse(Box<Expr>),
    /// `expression as i8`, or `expression as name` for the type of a value.
    As(Box<Expr>, String),
}

pub(crate) struct Syntax {
    pub pattern: Expr,
    pub result: Expr,
    pub guard: Option<Expr>,
}

type Parsed<T = Expr> = Result<T, String>;

/// Longest first, so that the first match is the right one.
const PUNCTUATION: [&str; 40] = [
    ">>u", ">>s", "<=u", "<=s", ">=u", ">=s", "=>", "==", "!=", "<<", "<u", "<s", ">u", ">s", "/u", "/s", "%u", "%s",
    "&&", "||", "+.", "-.", "*.", "/.", "+", "-", "*", "&", "|", "^", "~", "!", "?", ":", "(", ")", "[", "]", ",", "@",
];

pub(crate) fn rule(text: &str) -> Parsed<Syntax> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0 };
    let pattern = parser.expression()?;
    parser.expect("=>")?;
    let result = parser.expression()?;
    let guard = if parser.eat("if") { Some(parser.expression()?) } else { None };
    match parser.peek() {
        "" => Ok(Syntax { pattern, result, guard }),
        token => Err(format!("unexpected `{token}`")),
    }
}

fn tokens(mut text: &str) -> Parsed<Vec<&str>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        if text.is_empty() {
            return Ok(tokens);
        }
        let word = text.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_' || b == b'.');
        let len = match word.count() {
            0 => {
                PUNCTUATION.iter().find(|&&p| text.starts_with(p)).ok_or_else(|| format!("cannot read `{text}`"))?.len()
            }
            len => len,
        };
        tokens.push(&text[..len]);
        text = &text[len..];
    }
}

fn node(kind: Kind, args: Vec<Expr>) -> Expr {
    Expr::Node { kind, args, flags: 0, optional_flags: 0 }
}

fn int(value: i16) -> Expr {
    node(Kind::Int(value), Vec::new())
}

fn boolean(value: bool) -> Expr {
    Expr::As(Box::new(int(-i16::from(value))), "i1".into())
}

pub(crate) fn logical_and(a: Expr, b: Expr) -> Expr {
    node(Kind::Op(Op::Select), vec![a, b, boolean(false)])
}

pub(crate) fn equals(a: Expr, b: Expr) -> Expr {
    node(Kind::Op(Op::Eq), vec![a, b])
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).copied().unwrap_or_default()
    }

    fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.next += 1;
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected `{token}`, not `{}`", self.peek())) }
    }

    fn expression(&mut self) -> Parsed {
        let condition = self.disjunction()?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let (flags, optional_flags) = self.flags(Op::Select)?;
        let if_true = self.expression()?;
        self.expect(":")?;
        let args = vec![condition, if_true, self.expression()?];
        Ok(Expr::Node { kind: Kind::Op(Op::Select), args, flags, optional_flags })
    }

    fn disjunction(&mut self) -> Parsed {
        let mut left = self.conjunction()?;
        while self.eat("||") {
            left = node(Kind::Op(Op::Select), vec![left, boolean(true), self.conjunction()?]);
        }
        Ok(left)
    }

    fn conjunction(&mut self) -> Parsed {
        let mut left = self.comparison()?;
        while self.eat("&&") {
            left = logical_and(left, self.comparison()?);
        }
        Ok(left)
    }

    /// The infix operator that comes next, if it is or is not a comparison as asked.
    fn infix(&self, comparison: bool) -> Option<Op> {
        let op = Op::named(self.peek()).filter(|_| !self.peek().starts_with(char::is_alphabetic))?;
        ((Op::Eq..=Op::Sge).contains(&op) == comparison).then_some(op)
    }

    fn comparison(&mut self) -> Parsed {
        let left = self.arithmetic()?;
        let Some(op) = self.infix(true) else { return Ok(left) };
        self.take();
        let (flags, optional_flags) = self.flags(op)?;
        Ok(Expr::Node { kind: Kind::Op(op), args: vec![left, self.arithmetic()?], flags, optional_flags })
    }

    /// Arithmetic operators have no precedence over each other, so mixing them takes parentheses.
    fn arithmetic(&mut self) -> Parsed {
        let mut left = self.unary()?;
        let first = self.infix(false);
        while let Some(op) = self.infix(false) {
            if Some(op) != first {
                return Err(format!("`{}` needs parentheses", op.spelling()));
            }
            self.take();
            let (flags, optional_flags) = self.flags(op)?;
            left = Expr::Node { kind: Kind::Op(op), args: vec![left, self.unary()?], flags, optional_flags };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        if self.eat("~") {
            return Ok(node(Kind::Op(Op::Xor), vec![self.unary()?, int(-1)]));
        }
        if self.eat("-") {
            let (flags, optional_flags) = self.flags(Op::Sub)?;
            let kind = match self.unary()? {
                Expr::Node { kind: Kind::Int(value), .. } => Kind::Int(-value),
                Expr::Node { kind: Kind::Quarters(0), .. } => Kind::NEGATIVE_ZERO,
                Expr::Node { kind: Kind::Quarters(value), .. } => Kind::Quarters(-value),
                operand => {
                    let args = vec![int(0), operand];
                    return Ok(Expr::Node { kind: Kind::Op(Op::Sub), args, flags, optional_flags });
                }
            };
            return Ok(node(kind, Vec::new()));
        }
        let mut operand = self.primary()?;
        loop {
            if self.eat("!") {
                operand = Expr::SingleUse(Box::new(operand));
            } else if self.eat("as") {
                operand = Expr::As(Box::new(operand), self.take().into());
            } else {
                return Ok(operand);
            }
        }
    }

    fn primary(&mut self) -> Parsed {
        let token = self.take();
        let leaf = |kind| Ok(node(kind, Vec::new()));
        match token {
            "(" => {
                let inner = self.expression()?;
                self.expect(")")?;
                Ok(inner)
            }
            "true" | "false" => Ok(boolean(token == "true")),
            "W" => leaf(Kind::Width),
            "SMIN" => leaf(Kind::SignedMin),
            "SMAX" => leaf(Kind::SignedMax),
            "INF" => leaf(Kind::Infinity),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => match (token.parse(), token.parse::<f32>()) {
                (Ok(value), _) => leaf(Kind::Int(value)),
                (_, Ok(value)) if token.contains('.') && value < 1024.0 && (value * 4.0).fract() == 0.0 => {
                    leaf(Kind::Quarters((value * 4.0) as i16))
                }
                _ => Err(format!("`{token}` is not a small integer or a multiple of 0.25")),
            },
            _ if !token.starts_with(|c: char| c.is_alphabetic() || c == '_') => Err(format!("unexpected `{token}`")),
            _ if matches!(self.peek(), "(" | "[") => self.call(token),
            _ if self.eat("@") => Ok(Expr::Bind(token.into(), Box::new(self.unary()?))),
            _ => Ok(Expr::Name(token.into())),
        }
    }

    fn call(&mut self, name: &str) -> Parsed {
        let (kind, arity, (flags, optional_flags)) = match (Op::named(name), Fact::named(name)) {
            (Some(op), _) => (Kind::Op(op), op.arity(), self.flags(op)?),
            (_, Some(fact)) => (Kind::Fact(fact), fact.arity(), (0, 0)),
            _ if name == "width" => (Kind::Width, 1, (0, 0)),
            _ => return Err(format!("unknown function `{name}`")),
        };
        let mut args = Vec::new();
        for index in 0..arity {
            self.expect(if index == 0 { "(" } else { "," })?;
            args.push(self.expression()?);
        }
        self.expect(")")?;
        Ok(Expr::Node { kind, args, flags, optional_flags })
    }

    /// `[nuw, nsw?]`: the plain flags and the optional ones.
    fn flags(&mut self, op: Op) -> Parsed<(u16, u16)> {
        let (mut plain, mut optional) = (0, 0);
        if self.eat("[") {
            while !self.eat("]") {
                let name = self.take();
                let bit = flag::NAMES.iter().position(|&known| known == name).map_or(0, |index| 1 << index);
                if bit & op.allowed_flags() == 0 {
                    return Err(format!("`{}` has no flag `{name}`", op.spelling()));
                }
                *(if self.eat("?") { &mut optional } else { &mut plain }) |= bit;
                self.eat(",");
            }
        }
        Ok((plain, optional))
    }
}
