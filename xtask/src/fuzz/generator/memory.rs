//! Loads, stores and copies, which overlap in every way but never leave their object.

use super::{Function, OBJECT_BYTES, POINTERS, Ty};

impl Function<'_> {
    pub(super) fn local_object(&mut self) {
        let shape = self.pick(&["[64 x i8]", "[16 x i32]", "{ i64, i32, i8, [6 x i64] }", "[4 x <4 x i32>]"]);
        let object = self.value(format_args!("alloca {shape}, align 16"));
        if self.rng.bool() {
            self.line(format_args!("call void @llvm.lifetime.start(ptr {object})"));
        }
        let fill = self.pick(&[0, 0, 1, -1]);
        match self.pick(&[None, None, Some("table"), Some("g0")]) {
            None => {
                self.line(format_args!("call void @llvm.memset(ptr {object}, i8 {fill}, i64 {OBJECT_BYTES}, i1 false)"))
            }
            Some(source) => {
                let source = format!("@{}{source}", self.prefix);
                self.line(format_args!(
                    "call void @llvm.memcpy(ptr {object}, ptr {source}, i64 {OBJECT_BYTES}, i1 false)"
                ));
            }
        }
        self.objects.extend([object.clone(), object]);
    }

    pub(super) fn object(&mut self) -> String {
        if self.state.len() == self.types.len() + POINTERS && self.one_in(5) {
            return self.state[self.types.len() + self.rng.usize(..POINTERS)].clone();
        }
        self.pick(&self.objects.clone())
    }

    /// The address of so many bytes of an object.
    fn address(&mut self, object: &str, bytes: usize) -> String {
        let flags = self.pick(&["", "inbounds", "inbounds", "inbounds nuw"]);
        if bytes.is_power_of_two() && self.one_in(4) {
            let counter =
                self.loops.last().filter(|around| around.most.is_some_and(|most| most < OBJECT_BYTES / bytes)).cloned();
            let index = match counter {
                Some(around) => format!("{} {}", around.ty, around.counter),
                None => {
                    let any = self.expression(Ty::I64, 1);
                    format!("i64 {}", self.value(format_args!("and i64 {any}, {}", OBJECT_BYTES / bytes - 1)))
                }
            };
            return self.value(format_args!("getelementptr {flags} [{bytes} x i8], ptr {object}, {index}"));
        }
        // Few distinct offsets, so that accesses meet.
        let offset = self.pick(&[0, 0, 0, 4, 8, 8, 16, 1, 6, 32]).min(OBJECT_BYTES - bytes);
        if offset == 0 {
            object.to_owned()
        } else {
            self.value(format_args!("getelementptr {flags} i8, ptr {object}, i64 {offset}"))
        }
    }

    fn memory_type(&mut self) -> Ty {
        let ty = self.any_type();
        if ty.bits.is_multiple_of(8) { ty } else { Ty::I32 }
    }

    fn place(&mut self, ty: Ty, writes: bool) -> String {
        if ty == Ty::I32 && self.one_in(5) {
            return format!("@{}scalar", self.prefix);
        }
        let object = if !writes && self.one_in(8) { format!("@{}table", self.prefix) } else { self.object() };
        self.address(&object, (ty.bits * ty.lanes / 8) as usize)
    }

    pub(super) fn load(&mut self, wanted: Ty) -> String {
        let ty = if wanted.bits.is_multiple_of(8) && self.rng.bool() { wanted } else { self.memory_type() };
        let (place, volatile) = (self.place(ty, false), if self.one_in(20) { "volatile" } else { "" });
        let loaded = self.value(format_args!("load {volatile} {ty}, ptr {place}, align 1"));
        self.convert(&loaded, ty, wanted)
    }

    pub(super) fn store(&mut self) {
        let ty = self.memory_type();
        let place = self.place(ty, true);
        let mut value = self.expression(ty, 1);
        if self.one_in(3) {
            let old = self.value(format_args!("load {ty}, ptr {place}, align 1"));
            value = self.value(format_args!("add {ty} {old}, {value}"));
        }
        self.line(format_args!("store {ty} {value}, ptr {place}, align 1"));
    }

    pub(super) fn copy(&mut self) {
        let bytes = self.pick(&[1, 3, 4, 8, 12, 16, 16, 24, 32, 64]);
        let [to, from] = [(); 2].map(|()| self.object());
        let is_local = |object: &String| object.starts_with("%v") && self.objects.contains(object);
        let are_apart = to != from
            && (is_local(&to) && self.objects.contains(&from) || to.starts_with('@') && from.starts_with('@'));
        let [to, from] = [to, from].map(|object| self.address(&object, bytes));
        let mut length = bytes.to_string();
        if self.one_in(6) {
            let any = self.expression(Ty::I64, 1);
            length = self.value(format_args!("urem i64 {any}, {}", bytes + 1));
        }
        if self.one_in(3) {
            let fill = self.expression(Ty::int(8), 0);
            self.line(format_args!("call void @llvm.memset(ptr {to}, i8 {fill}, i64 {length}, i1 false)"));
        } else {
            let kind = if are_apart { "memcpy" } else { "memmove" };
            self.line(format_args!("call void @llvm.{kind}(ptr {to}, ptr {from}, i64 {length}, i1 false)"));
        }
    }
}
