//! Debug info on globals and in code: attachments, locations and records.

use ferropt_ir::metadata::{Field, NodeKind};
use ferropt_ir::{Body, DebugLoc, DebugRecord, Env, Inst, Md, MdKind, Opcode, RecordKind};

use crate::Check;
use crate::function::Checker;

/// Chains of inlined-at locations are followed no further, so that a cycle ends.
const MAX_INLINING_DEPTH: usize = 1 << 20;

impl Checker<'_> {
    pub(crate) fn debug_info(&mut self, env: Env, body: Option<&Body>) -> Check {
        let mut attached = env.function.metadata.iter().filter(|entry| entry.0 == MdKind::DBG).map(|entry| entry.1);
        if env.function.as_variable().is_some() {
            let fits = attached.all(|md| self.is(md, NodeKind::GlobalVariableExpression));
            ensure!(fits, "the !dbg of a variable must be a DIGlobalVariableExpression");
        } else if env.function.is_function()
            && let Some(subprogram) = attached.next()
        {
            let is_distinct = self.cx.md_node(subprogram).is_some_and(|node| node.distinct);
            ensure!(is_distinct == body.is_some(), "exactly the subprograms of definitions are distinct");
            if let Some(body) = body {
                ensure!(self.is(subprogram, NodeKind::Subprogram), "the !dbg of a function must be a DISubprogram");
                ensure!(attached.next().is_none(), "a function can have only one !dbg");
                self.located_code(env, body, subprogram)?;
            }
        }
        Ok(())
    }

    fn is(&self, md: Md, kind: NodeKind) -> bool {
        self.cx.md_node_of(md, kind).is_some()
    }

    fn located_code(&mut self, env: Env, body: &Body, subprogram: Md) -> Check {
        let has_records = body.has_records();
        let mut known = DebugLoc::NONE;
        for inst in body.all_insts() {
            let loc = body.loc(inst);
            let mut check = || {
                if loc.is_none() {
                    ensure!(!is_inlinable_call(env, body, inst), "a call that may be inlined needs a location");
                } else if (loc.scope, loc.inlined_at) != (known.scope, known.inlined_at) {
                    self.location(loc, subprogram)?;
                    known = loc;
                }
                if has_records {
                    body.records_at(inst).try_for_each(|id| self.record(body, inst, body.record(id), subprogram))?;
                }
                Check::Ok(())
            };
            check().map_err(|fault| fault.at(body, inst))?;
        }
        Ok(())
    }

    fn subprogram_of(&mut self, scope: Md) -> Md {
        *self.subprograms.entry(scope).or_insert_with(|| self.cx.subprogram_of(scope))
    }

    /// The subprogram that a call at this location was finally inlined into.
    fn outermost_subprogram(&mut self, inlined_at: Md) -> Md {
        let mut site = inlined_at;
        let mut found = Md::NONE;
        for _ in 0..MAX_INLINING_DEPTH {
            let Some(node) = self.cx.md_node_of(site, NodeKind::Location) else { break };
            if let Some(&known) = self.subprograms.get(&site) {
                found = known;
                break;
            }
            site = node.get(Field::InlinedAt);
            if site.is_none() {
                found = self.subprogram_of(node.get(Field::Scope));
            }
        }
        self.subprograms.insert(inlined_at, found);
        found
    }

    fn location(&mut self, loc: DebugLoc, subprogram: Md) -> Check {
        let own = self.subprogram_of(loc.scope);
        ensure!(own.is_some(), "the scope of its location is in no subprogram");
        let outermost = if loc.inlined_at.is_none() { own } else { self.outermost_subprogram(loc.inlined_at) };
        ensure!(outermost == subprogram, "its location is in another function");
        Ok(())
    }

    fn record(&mut self, body: &Body, inst: Inst, record: &DebugRecord, subprogram: Md) -> Check {
        ensure!(body.opcode(inst) != Opcode::Phi, "a debug record cannot precede a phi");
        if record.kind == RecordKind::Label {
            ensure!(self.is(record.variable, NodeKind::Label), "#dbg_label needs a DILabel");
        } else {
            ensure!(self.is(record.variable, NodeKind::LocalVariable), "a debug record needs a DILocalVariable");
            ensure!(self.is(record.expression, NodeKind::Expression), "a debug record needs a DIExpression");
        }
        if let RecordKind::Assign { id, address_expression } = record.kind {
            let fits = self.is(id, NodeKind::AssignId) && self.is(address_expression, NodeKind::Expression);
            ensure!(fits, "#dbg_assign needs a DIAssignID and a DIExpression");
        }
        let is_present = record.values.iter().all(|value| value.as_inst().is_none_or(|def| body.is_placed(def)));
        ensure!(is_present, "a debug record names an instruction that is in no block");
        self.location(record.loc, subprogram)?;
        let declared_in = self.subprogram_of(self.cx.md_field(record.variable, Field::Scope));
        ensure!(
            declared_in == self.subprogram_of(record.loc.scope),
            "a debug record is located outside its subprogram"
        );
        Ok(())
    }
}

fn is_inlinable_call(env: Env, body: &Body, inst: Inst) -> bool {
    env.called_function(body, inst).is_some_and(|id| {
        let callee = &env.globals[id];
        !callee.is_declaration() && !env.globals.is_interposable(id) && callee.attachment(MdKind::DBG).is_some()
    })
}
