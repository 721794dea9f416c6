//! Expressions as text. A polynomial in a loop's iteration number is written `{start,+,step}<%header>`.

use ferropt_ir::Value;

use super::{Atom, AtomKind, Domain, Expr, Scev};

impl Scev<'_> {
    /// `name` spells a value or a block.
    pub fn display(&mut self, expr: Expr, name: &dyn Fn(Value) -> String) -> String {
        if let Some(id) = self.latest(expr).and_then(|block| self.nest.loop_of(block))
            && let Some(parts) = self.coefficients(expr, id).filter(|parts| parts.len() > 1)
        {
            let parts: Vec<String> = parts.into_iter().map(|part| self.display(part, name)).collect();
            return format!("{{{}}}<{}>", parts.join(",+,"), name(self.nest.header(id).into()));
        }
        let sum = self.sum(expr).clone();
        let constant = (sum.constant != 0 || sum.terms.is_empty()).then(|| sum.constant.to_string());
        let terms = sum.terms.iter().map(|&(atom, coefficient)| match (coefficient, self.display_atom(atom, name)) {
            (1, atom) => atom,
            (_, atom) => format!("({coefficient} * {atom})"),
        });
        match &constant.into_iter().chain(terms).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            parts => format!("({})", parts.join(" + ")),
        }
    }

    fn display_atom(&mut self, atom: Atom, name: &dyn Fn(Value) -> String) -> String {
        let sign = |domain: Domain| if domain.is_signed { 's' } else { 'u' };
        let kind = self.kind(atom);
        let mut infix =
            |a, operator: &str, b| format!("({} {operator} {})", self.display(a, name), self.display(b, name));
        match kind {
            AtomKind::Value(value) | AtomKind::Pointer(value) => name(value),
            AtomKind::Iteration(id, order) => {
                format!("{{{}1}}<{}>", "0,+,".repeat(order.into()), name(self.nest.header(id).into()))
            }
            AtomKind::Product(a, b) => format!("({} * {})", self.display_atom(a, name), self.display_atom(b, name)),
            AtomKind::Wrap(inner, domain) => {
                format!("({} as {}{})", self.display(inner, name), sign(domain), domain.width())
            }
            AtomKind::Quotient(a, b, _) => infix(a, "/", b),
            AtomKind::Max(a, b, _) => infix(a, "max", b),
            AtomKind::Min(a, b, _) | AtomKind::First(a, b, _) => infix(a, "min", b),
            AtomKind::Choose(inner, order, _) => format!("({} choose {order})", self.display(inner, name)),
        }
    }
}
