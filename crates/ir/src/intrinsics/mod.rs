//! The intrinsics that the optimizer knows: their names, signatures and attributes.

mod properties;
mod signature;
mod table;

pub use signature::mangle_type;
pub use table::Intrinsic;

use crate::attributes::AttrList;
use crate::{Context, Symbol, Type};

impl Intrinsic {
    /// Its number, which is never zero and is not stable between releases.
    #[inline]
    pub const fn code(self) -> u8 {
        self as u8
    }

    #[inline]
    pub const fn from_code(code: u8) -> Option<Self> {
        let index = (code as usize).wrapping_sub(1);
        if index < Self::ALL.len() { Some(Self::ALL[index]) } else { None }
    }

    fn row(self) -> &'static table::Row {
        &table::ROWS[self as usize - 1]
    }

    /// Its name without the suffixes of overloaded types, such as `llvm.memcpy`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The intrinsic that a function's name stands for. The suffixes need not be the right ones for its type.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let whole = str::from_utf8(name.strip_prefix(b"llvm.")?).ok()?;
        let mut stem = whole;
        loop {
            if let Some(intrinsic) = Self::from_stem(stem) {
                return (stem.len() == whole.len() || intrinsic.overload_count() > 0).then_some(intrinsic);
            }
            stem = stem.rsplit_once('.')?.0;
        }
    }

    /// The name, function type and attributes that declare it at the given overloaded types.
    pub fn declaration(self, cx: &Context, overloads: &[Type]) -> (Symbol, Type, AttrList) {
        let name = cx.symbol(self.mangled_name(cx, overloads));
        (name, self.function_type(cx, overloads), self.attributes(cx, self.result_type(cx, overloads)))
    }

    /// Whether its first two arguments may be swapped.
    pub fn is_commutative(self) -> bool {
        use Intrinsic::*;
        self.is_int_min_max()
            || matches!(self, SAddSat | UAddSat | Clmul | SMulFix | UMulFix | SMulFixSat | UMulFixSat)
            || matches!(self, SAddWithOverflow | UAddWithOverflow | SMulWithOverflow | UMulWithOverflow)
            || matches!(self, MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum | Fma | FMulAdd)
    }

    #[inline]
    pub fn is_int_min_max(self) -> bool {
        matches!(self, Self::SMax | Self::SMin | Self::UMax | Self::UMin)
    }

    #[inline]
    pub fn is_with_overflow(self) -> bool {
        use Intrinsic::*;
        matches!(self, SAddWithOverflow | SSubWithOverflow | SMulWithOverflow)
            || matches!(self, UAddWithOverflow | USubWithOverflow | UMulWithOverflow)
    }

    #[inline]
    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Self::LifetimeStart | Self::LifetimeEnd)
    }

    /// Whether its arguments are a destination, a source, a length and a volatile flag.
    #[inline]
    pub fn is_mem_transfer(self) -> bool {
        matches!(self, Self::Memcpy | Self::MemcpyInline | Self::Memmove)
    }

    /// Whether its arguments are a destination, a byte, a length and a volatile flag.
    #[inline]
    pub fn is_memset(self) -> bool {
        matches!(self, Self::Memset | Self::MemsetInline)
    }

    /// Whether it is either of those.
    #[inline]
    pub fn writes_range(self) -> bool {
        self.is_mem_transfer() || self.is_memset()
    }

    /// Whether it only informs the optimizer, and becomes no machine code.
    #[inline]
    pub fn is_marker(self) -> bool {
        use Intrinsic::*;
        matches!(self, Assume | SideEffect | DoNothing | PseudoProbe | NoAliasScopeDecl | VarAnnotation)
            || matches!(self, LifetimeStart | LifetimeEnd | InvariantStart | InvariantEnd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_name_wins() {
        assert_eq!(Intrinsic::from_name(b"llvm.memcpy.p0.p0.i64"), Some(Intrinsic::Memcpy));
        assert_eq!(Intrinsic::from_name(b"llvm.memcpy.inline.p0.p0.i64"), Some(Intrinsic::MemcpyInline));
        assert_eq!(Intrinsic::from_name(b"llvm.trap.i32"), None);
        assert_eq!(Intrinsic::from_name(b"memcpy"), None);
    }

    #[test]
    fn codes_and_names_lead_back() {
        assert_eq!(Intrinsic::from_code(0), None);
        for &intrinsic in Intrinsic::ALL {
            assert_eq!(Intrinsic::from_code(intrinsic.code()), Some(intrinsic));
            assert_eq!(Intrinsic::from_name(intrinsic.name().as_bytes()), Some(intrinsic));
        }
    }
}
