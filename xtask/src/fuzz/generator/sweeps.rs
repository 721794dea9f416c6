//! Loops over neighbouring elements, which a vectorizer takes unless their accesses overlap.

use std::mem;

use super::{Function, OBJECT_BYTES, Ty};

/// Where an access is in each iteration.
#[derive(Clone)]
struct Stream {
    first: String,
    ty: Ty,
    descends: bool,
}

impl Function<'_> {
    /// Folds what it loads into the variable `target`.
    pub(super) fn sweep(&mut self, target: usize) {
        let widths: &[u32] = self.pick(&[&[8][..], &[8], &[16], &[32], &[8, 16], &[8, 16, 32], &[32, 64]]);
        let most = self.rng.usize(2..=OBJECT_BYTES * 8 / widths[widths.len() - 1] as usize);
        let (any, counter_type) = (self.expression(Ty::I64, 1), Ty::int(self.pick(&[8, 32, 64, 64])));
        let backedges =
            if self.one_in(3) { (most - 1).to_string() } else { self.value(format!("urem i64 {any}, {most}")) };
        let last = self.convert(&backedges, Ty::I64, counter_type);
        let streams: Vec<Stream> = (0..self.rng.usize(1..4)).map(|_| self.stream(widths, most)).collect();
        let total_type = Ty::int(self.pick(widths));
        let initial = self.convert(&self.state[target].clone(), self.types[target], total_type);

        let [block, exit, counter, next, total, result] = [(); 6].map(|()| self.fresh());
        // As in a bounds check, it may leave in the middle of an iteration.
        let bound = self.one_in(3).then(|| (self.leaf(counter_type), self.fresh()));
        let (before, latch) = (self.block.clone(), bound.as_ref().map_or(&block, |bound| &bound.1));
        self.line(format_args!("br label {block}"));
        self.begin(&block);
        self.line(format_args!("{counter} = phi {counter_type} [ 0, {before} ], [ {next}, {latch} ]"));
        self.line(format_args!("{total} = phi {total_type} [ {initial}, {before} ], [ {result}, {latch} ]"));
        let outer = (
            mem::replace(&mut self.types, vec![counter_type, total_type]),
            mem::replace(&mut self.state, vec![counter.clone(), initial]),
            mem::take(&mut self.loops),
        );
        let index = self.convert(&counter, counter_type, Ty::I64);
        let steps = self.rng.usize(1..5);
        let checked = self.rng.usize(..steps);
        for step in 0..steps {
            if let Some((bound, _)) = bound.as_ref().filter(|_| step == checked) {
                let is_within = self.value(format_args!("icmp ult {counter_type} {counter}, {bound}"));
                self.line(format_args!("br i1 {is_within}, label {latch}, label {exit}"));
                self.begin(latch);
            }
            let stream = self.pick(&streams);
            self.step(&stream, &index);
        }
        let operand = self.expression(total_type, 1);
        match self.pick(&["add", "add", "sub", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]) {
            name if name.len() == 4 => self.line(format_args!(
                "{result} = call {total_type} @llvm.{name}({total_type} {total}, {total_type} {operand})"
            )),
            operator => self.line(format_args!("{result} = {operator} {total_type} {total}, {operand}")),
        }
        self.line(format_args!("{next} = add {counter_type} {counter}, 1"));
        let is_last = self.value(format_args!("icmp eq {counter_type} {counter}, {last}"));
        self.line(format_args!("br i1 {is_last}, label {exit}, label {block}"));
        self.begin(&exit);

        (self.types, self.state, self.loops) = outer;
        let kept = if bound.is_some() { &total } else { self.pick(&[&result, &result, &result, &total, &operand]) };
        self.state[target] = self.convert(kept, total_type, self.types[target]);
    }

    fn stream(&mut self, widths: &[u32], most: usize) -> Stream {
        let (ty, descends, object) = (Ty::int(self.pick(widths)), self.one_in(4), self.object());
        let size = ty.bits as usize / 8;
        let (room, lead) = (OBJECT_BYTES - most * size, if descends { (most - 1) * size } else { 0 });
        let slack = if self.one_in(4) {
            let any = self.expression(Ty::I64, 1);
            self.value(format_args!("urem i64 {any}, {}", room + 1))
        } else {
            self.rng.usize(..=room).min(self.pick(&[0, 4, room])).to_string()
        };
        let offset = self.value(format_args!("add i64 {slack}, {lead}"));
        Stream {
            first: self.value(format_args!("getelementptr inbounds i8, ptr {object}, i64 {offset}")),
            ty,
            descends,
        }
    }

    /// A load, whose value later expressions may use, or a store.
    fn step(&mut self, Stream { first, ty, descends }: &Stream, index: &str) {
        let index = if *descends { self.value(format_args!("sub i64 0, {index}")) } else { index.to_owned() };
        let place = self.value(format_args!("getelementptr inbounds {ty}, ptr {first}, i64 {index}"));
        if self.rng.bool() {
            let loaded = self.value(format_args!("load {ty}, ptr {place}, align 1"));
            self.types.extend([*ty; 2]);
            self.state.extend([loaded.clone(), loaded]);
        } else {
            let value = self.expression(*ty, 2);
            self.line(format_args!("store {ty} {value}, ptr {place}, align 1"));
        }
    }
}
