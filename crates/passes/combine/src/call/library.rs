//! Calls of the C library.

use ferropt_analysis::{LibFunc, fold};
use ferropt_ir::{Align, ApInt, Attr, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};

impl<'a> Combiner<'a> {
    fn string(&self, pointer: Value) -> Option<&'a [u8]> {
        fold::c_string(self.env, pointer)
    }

    /// The first `len` bytes at a constant pointer.
    fn bytes(&self, pointer: Value, len: Value) -> Option<&'a [u8]> {
        fold::c_bytes(self.env, pointer)?.get(..self.cx.as_u64(len)?.try_into().ok()?)
    }

    fn size(&self, bytes: usize) -> Value {
        self.cx.uint(self.cx.int_ptr_type(Type::PTR), bytes as u64)
    }

    fn call_library(&mut self, function: LibFunc, result: Type, args: &[Value]) -> Option<Value> {
        let params: SmallVec<Type, 4> = args.iter().map(|&arg| self.ty(arg)).collect();
        let callee = function
            .declare(self.env, self.cx.function_type(result, &params, false))
            .filter(|&callee| callee != self.env.id)?;
        Some(self.body.before(self.at).call(self.env.globals, callee, args).into())
    }

    fn transfer(&mut self, intrinsic: Intrinsic, to: Value, from: Value, len: Value) -> Value {
        let overloads = [self.ty(to), self.ty(from), self.ty(len)];
        self.intrinsic(intrinsic, &overloads, Flags::empty(), &[to, from, len, Value::FALSE]);
        to
    }

    fn fill(&mut self, to: Value, byte: Value, len: Value) -> Value {
        let byte = self.resize(byte, Type::I8, false);
        self.intrinsic(Intrinsic::Memset, &[self.ty(to), self.ty(len)], Flags::empty(), &[to, byte, len, Value::FALSE]);
        to
    }

    fn advance(&mut self, pointer: Value, bytes: Value) -> Value {
        self.make(Op::gep(Type::I8, self.ty(pointer), Flags::INBOUNDS), &[pointer, bytes])
    }

    /// The address of a byte that was found, or null.
    fn found(&mut self, pointer: Value, position: Option<usize>) -> Value {
        position
            .map_or(self.cx.zero(self.ty(pointer)), |position| self.offset(pointer, position as i64, Flags::INBOUNDS))
    }

    fn first_byte(&mut self, pointer: Value, ty: Type) -> Value {
        let byte = self.make(Op::load(Type::I8, Align::ONE), &[pointer]);
        self.cast(Opcode::ZExt, byte, ty)
    }

    /// Whether only tests for zero use the result.
    fn is_only_tested(&self, call: Inst) -> bool {
        let tests = |user: Inst| {
            self.comparison(user.into()).is_some_and(|(pred, _, zero)| pred.is_equality() && self.cx.is_zero(zero))
        };
        self.body.users(call).all(tests)
    }

    pub(super) fn fold_library_call(&mut self, call: Inst, function: LibFunc) -> Folded {
        use LibFunc::*;
        let (ty, args) = (self.ty(call), SmallVec::<Value, 4>::from(self.body.args(call)));
        let &first = args.first()?;
        Some(match (function, &args[..]) {
            (Abs | Labs | Llabs, _) if self.ty(first) == ty => {
                self.simple_intrinsic(Intrinsic::Abs, &[first, Value::TRUE])
            }
            (ToAscii, _) => self.binary(Opcode::And, first, self.cx.int(ty, 0x7f)),
            (IsAscii | IsDigit, _) => {
                let (start, count) = if function == IsAscii { (0, 128) } else { (i64::from(b'0'), 10) };
                let offset = self.binary(Opcode::Add, first, self.cx.int(ty, -start));
                let is_inside = self.compare(Pred::Ult, offset, self.cx.int(ty, count));
                self.cast(Opcode::ZExt, is_inside, ty)
            }
            (Memcpy | Memmove, &[to, from, len]) => {
                self.transfer(if function == Memcpy { Intrinsic::Memcpy } else { Intrinsic::Memmove }, to, from, len)
            }
            (Mempcpy, &[to, from, len]) => {
                self.transfer(Intrinsic::Memcpy, to, from, len);
                self.advance(to, len)
            }
            (Memset, &[to, byte, len]) => self.fill(to, byte, len),
            (Bzero, &[to, len]) => {
                self.fill(to, self.cx.zero(Type::I8), len);
                return self.erase(call);
            }
            (Bcopy, &[from, to, len]) => {
                self.transfer(Intrinsic::Memmove, to, from, len);
                return self.erase(call);
            }
            (MemcpyChk | MemmoveChk | MemsetChk, &[to, from, len, room]) => {
                let fits = len == room || self.cx.is_all_ones(room) || self.cx.as_u64(len)? <= self.cx.as_u64(room)?;
                match function {
                    _ if !fits => return None,
                    MemsetChk => self.fill(to, from, len),
                    _ => self.transfer(
                        if function == MemcpyChk { Intrinsic::Memcpy } else { Intrinsic::Memmove },
                        to,
                        from,
                        len,
                    ),
                }
            }
            (Realloc, &[pointer, size]) if self.cx.is_zero(pointer) => self.call_library(Malloc, ty, &[size])?,
            (Strlen | Strnlen, _) => self.fold_length(call, first, args.get(1).copied())?,
            (Strcmp | Strncmp | Memcmp | Bcmp, _) => self.fold_comparison(call, function, &args)?,
            (Strchr | Strrchr | Memchr | Memrchr | Strstr | Strpbrk | Strspn | Strcspn, _) => {
                self.fold_search(function, ty, &args)?
            }
            (Strcpy | Stpcpy | Strncpy | Stpncpy | Strcat | Strncat, _) => {
                self.fold_string_copy(call, function, &args)?
            }
            (Atoi | Atol | Atoll, _) => self.parse_integer(first, 10, ty, true)?,
            (Strtol | Strtoll | Strtoul | Strtoull, &[text, Value::NULL, base]) => {
                self.parse_integer(text, self.cx.as_u64(base)?, ty, matches!(function, Strtol | Strtoll))?
            }
            (Printf | Fprintf | Sprintf | Puts | Fputs | Fwrite, _) => return self.fold_output(call, function, &args),
            _ => return self.fold_math_call(call, function, &args),
        })
    }

    /// A mathematical function that cannot set `errno` is its intrinsic.
    fn fold_math_call(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Folded {
        let (op, intrinsic) = (self.body.op(call), function.intrinsic()?);
        if self.env.call_has(self.body, call, Attr::StrictFp) {
            return None;
        }
        let is_silent =
            !function.is_math() || !self.env.may_write(self.body, call) || self.never_sets_errno(function, args);
        let overloads = [op.ty, self.ty(args[args.len() - 1])];
        let mut flags = op.flags & Flags::FAST;
        flags.set(Flags::NSZ, flags.contains(Flags::NSZ) || matches!(function, LibFunc::Fmin | LibFunc::Fmax));
        is_silent.then(|| {
            self.intrinsic(intrinsic, &overloads[..1 + usize::from(intrinsic == Intrinsic::Ldexp)], flags, args)
        })
    }

    fn never_sets_errno(&self, function: LibFunc, args: &[Value]) -> bool {
        use ferropt_ir::float::FloatClass;
        let is = |index: usize, values: &[f64]| {
            self.float(args[index]).is_some_and(|arg| values.iter().any(|&value| arg.is_exactly(value)))
        };
        match function {
            LibFunc::Sqrt => {
                !self.query().float_classes(args[0]).intersects(FloatClass::NEGATIVE - FloatClass::NEG_ZERO)
            }
            // Like every compiler, we take a square and a reciprocal to report no overflow.
            LibFunc::Pow => is(1, &[0.0, -0.0, 1.0, 2.0, -1.0]) || is(0, &[1.0]),
            _ => {
                use LibFunc::*;
                matches!(
                    function,
                    Fabs | CopySign | Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt | Fmin | Fmax
                )
            }
        }
    }

    fn fold_length(&mut self, call: Inst, text: Value, limit: Option<Value>) -> Folded {
        let ty = self.ty(call);
        let length = |text| self.string(text).map(|text| self.cx.uint(ty, text.len() as u64));
        if limit.is_some_and(|limit| self.cx.is_zero(limit)) {
            return limit;
        }
        let whole = if let Some(length) = length(text) {
            length
        } else if let Some([condition, if_true, if_false]) = self.parts(text, Opcode::Select) {
            self.select(condition, length(if_true)?, length(if_false)?)
        } else if limit.is_none_or(|limit| self.query().is_non_zero(limit)) && self.is_only_tested(call) {
            return Some(self.first_byte(text, ty));
        } else {
            // An offset into a string that has one zero, at the end of its array.
            let gep = self
                .body
                .def(text, Opcode::Gep)
                .filter(|&gep| self.body.op(gep).inner_type == Type::I8 && self.has_flags(text, Flags::INBOUNDS))?;
            let &[start, offset] = self.body.operands(gep) else { return None };
            let is_whole = start.as_global().is_some()
                && self.string(start)?.len() + 1 == fold::c_bytes(self.env, start)?.len()
                && self.ty(offset) == ty;
            let full = length(start).filter(|_| is_whole && limit.is_none())?;
            self.binary(Opcode::Sub, full, offset)
        };
        Some(limit.map_or(whole, |limit| self.simple_intrinsic(Intrinsic::UMin, &[whole, limit])))
    }

    fn fold_comparison(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Folded {
        let (ty, left, right, len) = (self.ty(call), args[0], args[1], args.get(2).copied());
        let (is_string, count) =
            (matches!(function, LibFunc::Strcmp | LibFunc::Strncmp), len.and_then(|len| self.cx.as_u64(len)));
        if left == right || count == Some(0) {
            return Some(self.cx.zero(ty));
        }
        let [a, b] = [left, right].map(|text| fold::c_bytes(self.env, text));
        if let (Some(a), Some(b)) = (a, b) {
            let stop = a.iter().zip(b).position(|(x, y)| x != y || is_string && *x == 0);
            let Some(stop) = stop.filter(|&stop| a[stop] != b[stop]) else { return Some(self.cx.zero(ty)) };
            let order = self.cx.int(ty, a[stop].cmp(&b[stop]) as i64);
            let Some(len) = len else { return Some(order) };
            let is_reached = self.compare(Pred::Ugt, len, self.cx.uint(self.ty(len), stop as u64));
            return Some(self.select(is_reached, order, self.cx.zero(ty)));
        }
        let is_empty = |text: Option<&[u8]>| is_string && text.is_some_and(|text| text.first() == Some(&0));
        if count == Some(1) || (is_empty(a) || is_empty(b)) && (len.is_none() || count.is_some()) {
            let (left, right) = (self.first_byte(left, ty), self.first_byte(right, ty));
            return Some(self.binary(Opcode::Sub, left, right));
        }
        if is_string || !(function == LibFunc::Bcmp || self.is_only_tested(call)) {
            return None;
        }
        if let Some(count) = count.filter(|&count| count <= 8 && self.cx.data_layout().is_legal_width(8 * count as u32))
        {
            let word = Type::int(8 * count as u32);
            let [left, right] =
                [left, right].map(|pointer| self.make(Op::load(word, self.query().known_align(pointer)), &[pointer]));
            let differ = self.compare(Pred::Ne, left, right);
            return Some(self.cast(Opcode::ZExt, differ, ty));
        }
        (function == LibFunc::Memcmp && self.cx.target().triple.contains("linux"))
            .then(|| self.call_library(LibFunc::Bcmp, ty, args))?
    }

    fn fold_search(&mut self, function: LibFunc, ty: Type, args: &[Value]) -> Folded {
        use LibFunc::*;
        let (start, wanted) = (args[0], args[1]);
        let (text, byte) = (self.string(start), self.cx.as_int(wanted).map(|byte| byte.low_u64() as u8));
        let position = match function {
            Strchr | Strrchr if byte == Some(0) => {
                let len = self.call_library(Strlen, self.ty(self.size(0)), &[start])?;
                return Some(self.advance(start, len));
            }
            Strchr if byte.is_none() => {
                return self.call_library(Memchr, ty, &[start, wanted, self.size(text?.len() + 1)]);
            }
            Strchr => text?.iter().position(|&other| Some(other) == byte),
            Strrchr => byte.and(text)?.iter().rposition(|&other| Some(other) == byte),
            Memchr | Memrchr if self.cx.is_zero(args[2]) => None,
            Memchr | Memrchr if self.cx.is_one(args[2]) => {
                let (first, wanted) = (self.first_byte(start, Type::I8), self.resize(wanted, Type::I8, false));
                let is_found = self.compare(Pred::Eq, first, wanted);
                return Some(self.select(is_found, start, self.cx.zero(ty)));
            }
            Memchr => {
                let Some(position) =
                    byte.and(fold::c_bytes(self.env, start))?.iter().position(|&other| Some(other) == byte)
                else {
                    return Some(self.cx.zero(ty));
                };
                let (is_reached, found) =
                    (self.compare(Pred::Ugt, args[2], self.size(position)), self.found(start, Some(position)));
                return Some(self.select(is_reached, found, self.cx.zero(ty)));
            }
            Memrchr => byte.and(self.bytes(start, args[2]))?.iter().rposition(|&other| Some(other) == byte),
            Strstr if start == wanted => Some(0),
            Strstr | Strpbrk => match (text, self.string(wanted)?) {
                (_, []) => (function == Strstr).then_some(0),
                (None, &[only]) => {
                    return self.call_library(Strchr, ty, &[start, self.cx.uint(Type::I32, only.into())]);
                }
                (text, needle) if function == Strstr => text?.windows(needle.len()).position(|window| window == needle),
                (text, set) => text?.iter().position(|other| set.contains(other)),
            },
            _ => {
                let count = match (text, self.string(wanted)) {
                    (Some([]), _) => 0,
                    (_, Some([])) if function == Strspn => 0,
                    (text, set) => text.zip(set).map(|(text, set)| {
                        text.iter().take_while(|other| set.contains(other) == (function == Strspn)).count()
                    })?,
                };
                return Some(self.cx.uint(ty, count as u64));
            }
        };
        Some(self.found(start, position))
    }

    fn fold_string_copy(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Folded {
        use LibFunc::*;
        let (to, from, limit) = (args[0], args[1], args.get(2).copied());
        if limit.is_some_and(|limit| self.cx.is_zero(limit)) || function == Strcpy && to == from {
            return Some(to);
        }
        let Some(len) = self.string(from).map(<[u8]>::len) else {
            return (function == Stpcpy && !self.body.has_uses(call))
                .then(|| self.call_library(Strcpy, self.ty(call), args))?;
        };
        let count = || usize::try_from(self.cx.as_u64(limit?)?).ok();
        let (start, copied) = match function {
            Strcat | Strncat if len == 0 => return Some(to),
            Strncpy | Stpncpy if len == 0 => return Some(self.fill(to, self.cx.zero(Type::I8), limit?)),
            Strncpy | Stpncpy => (to, count().filter(|&count| count <= len + 1)?),
            Strncat if count()? < len => return None,
            Strcat | Strncat => {
                let end = self.call_library(Strlen, self.ty(self.size(0)), &[to])?;
                (self.advance(to, end), len + 1)
            }
            _ => (to, len + 1),
        };
        self.transfer(Intrinsic::Memcpy, start, from, self.size(copied));
        Some(if matches!(function, Stpcpy | Stpncpy) { self.found(to, Some(len.min(copied))) } else { to })
    }

    /// A whole string that is a number in range, so that `errno` stays as it is.
    fn parse_integer(&self, text: Value, base: u64, ty: Type, signed: bool) -> Folded {
        let text = std::str::from_utf8(self.string(text)?).ok()?.trim_start_matches([' ', '\t', '\n', '\r']);
        let base = u32::try_from(base).ok().filter(|base| (2..=36).contains(base))?;
        let number = ApInt::from_i128(128, i128::from_str_radix(text, base).ok()?);
        let width = ty.int_width()?;
        (if signed { number.significant_bits() } else { number.active_bits() } <= width)
            .then(|| self.cx.ap_int(ty, number.trunc(width)))
    }

    fn fold_output(&mut self, call: Inst, function: LibFunc, args: &[Value]) -> Folded {
        use LibFunc::*;
        let ty = self.ty(call);
        let text = || self.string(args[usize::from(matches!(function, Fprintf | Sprintf))]);
        let is_literal = |text: &[u8]| !text.contains(&b'%');
        match (function, args) {
            (Fwrite, &[_, size, count, _]) if self.cx.is_zero(size) || self.cx.is_zero(count) => {
                return Some(self.cx.zero(ty));
            }
            (Sprintf, &[to, format]) => {
                let len = text().filter(|text| is_literal(text))?.len();
                self.transfer(Intrinsic::Memcpy, to, format, self.size(len + 1));
                return Some(self.cx.uint(ty, len as u64));
            }
            (Sprintf, &[to, _, from]) if text()? == b"%s" && self.string(from).is_some() => {
                let len = self.string(from)?.len();
                self.transfer(Intrinsic::Memcpy, to, from, self.size(len + 1));
                return Some(self.cx.uint(ty, len as u64));
            }
            (Printf, _) if text()?.is_empty() => return Some(self.cx.zero(ty)),
            // The others return something else than what replaces them.
            _ if self.body.has_uses(call) || ty != Type::I32 => return None,
            _ => {}
        }
        let is = |value, ty| self.ty(value) == ty;
        match (function, text()?, args) {
            (Printf, &[only], _) if only != b'%' => self.call_library(Putchar, ty, &[self.cx.uint(ty, only.into())]),
            (Puts, [], _) => self.call_library(Putchar, ty, &[self.cx.uint(ty, b'\n'.into())]),
            (Printf, b"%c", &[_, byte]) if is(byte, ty) => self.call_library(Putchar, ty, &[byte]),
            (Printf, b"%s\n", &[_, line]) if is(line, Type::PTR) => self.call_library(Puts, ty, &[line]),
            (Fprintf, b"%c", &[file, _, byte]) if is(byte, ty) => self.call_library(Fputc, ty, &[byte, file]),
            (Fprintf, b"%s", &[file, _, text]) if is(text, Type::PTR) => self.call_library(Fputs, ty, &[text, file]),
            (Sprintf, b"%s", &[to, _, from]) if is(from, Type::PTR) => {
                self.call_library(Strcpy, Type::PTR, &[to, from])
            }
            (Fprintf, text, &[file, format]) | (Fputs, text, &[format, file])
                if function == Fputs || is_literal(text) =>
            {
                let args = [format, self.size(text.len()), self.size(1), file];
                self.call_library(Fwrite, self.ty(self.size(0)), &args)
            }
            _ => None,
        }?;
        self.erase(call)
    }
}
