//! Functions, their blocks and their debug records.

use ferropt_ir::{Block, Body, DebugLoc, DebugRecord, GlobalId, RecordKind, Value};

use super::Printer;

/// Where the comment that lists a block's predecessors starts.
const COMMENT_COLUMN: usize = 50;

impl<'m> Printer<'m> {
    pub(super) fn function(&mut self, id: GlobalId, body: Option<&'m Body>) {
        self.body = body;
        self.is_variadic = self.cx.signature(self.globals[id].value_type).2;
        if let Some(body) = body {
            self.locals.assign(body);
        }
        self.function_header(id);
        if let Some(body) = body {
            self.out.str(" {");
            body.blocks().for_each(|block| self.block(body, block));
            self.out.str("}");
        }
        self.out.str("\n");
    }

    fn block(&mut self, body: &'m Body, block: Block) {
        let is_entry = block == body.entry();
        if !is_entry || !body.name(block).is_empty() {
            let line_start = self.out.str("\n").0.len();
            self.locals.write(block.into(), &mut self.out);
            let line_end = self.out.str(":").0.len();
            if !is_entry {
                self.out.0.resize((line_start + COMMENT_COLUMN).max(line_end + 1), b' ');
                self.predecessors(body, block);
            }
        }
        self.out.str("\n");
        let has_records = body.has_records();
        for inst in body.insts(block) {
            if has_records {
                body.records_at(inst).for_each(|id| self.record(body.record(id)));
            }
            self.out.str("  ");
            if !body.ty(inst).is_void() {
                self.value(inst.into());
                self.out.str(" = ");
            }
            self.instruction(body, inst);
            let loc = body.loc(inst);
            if loc.is_some() {
                self.out.str(", !dbg ");
                self.location_reference(&loc);
            }
            self.attachments(self.cx.attachments(body.metadata(inst)), ", ");
            self.out.str("\n");
        }
    }

    fn predecessors(&mut self, body: &Body, block: Block) {
        self.out.str(if body.preds(block).is_empty() { "; No predecessors!" } else { "; preds = " });
        let mut count = 0;
        for &pred in body.preds(block).iter().rev() {
            for _ in 0..body.edge_count(pred, block) {
                self.out.comma(count);
                self.value(pred.into());
                count += 1;
            }
        }
    }

    /// Locations are printed in the order in which they were collected, so the next number is the right one.
    fn location_reference(&mut self, loc: &DebugLoc) {
        if loc.is_none() {
            self.out.str("null");
            return;
        }
        let index = self.location_uses.split_off_first().expect("every location was collected");
        self.out.str("!").unsigned(self.location_numbers[*index as usize]);
    }

    fn record(&mut self, record: &DebugRecord) {
        self.out.str(match record.kind {
            RecordKind::Value => "    #dbg_value(",
            RecordKind::Declare => "    #dbg_declare(",
            RecordKind::DeclareValue => "    #dbg_declare_value(",
            RecordKind::Assign { .. } => "    #dbg_assign(",
            RecordKind::Label => "    #dbg_label(",
        });
        if record.kind == RecordKind::Label {
            self.metadata(record.variable);
        } else {
            self.out.str_if(record.is_list, "!DIArgList(");
            self.record_values(record.location());
            self.out.str_if(record.is_list, ")").str(", ");
            self.metadata(record.variable);
            self.out.str(", ");
            self.metadata(record.expression);
        }
        if let RecordKind::Assign { id, address_expression } = record.kind {
            self.out.str(", ");
            self.metadata(id);
            self.out.str(", ");
            self.record_values(&record.values[record.location().len()..]);
            self.out.str(", ");
            self.metadata(address_expression);
        }
        self.out.str(", ");
        self.location_reference(&record.loc);
        self.out.str(")\n");
    }

    fn record_values(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.out.comma(index);
            match value.as_metadata() {
                Some(md) => self.metadata(md),
                None if self.is_present(value) => self.typed(value),
                None => self.typed(self.cx.poison(self.type_of(value))),
            }
        }
    }
}
