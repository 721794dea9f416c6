//! `print<loops>` and `print<scalar-evolution>`: the analyses of loops, as text on standard error.

use ferropt_analysis::scev::{Count, Scev};
use ferropt_ir::{Block, Body, Env, IdMap, Inst, Loop, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};

pub const LOOPS: PassInfo =
    PassInfo::function("print<loops>", "Prints the loop nests", |_, _| Ok(Box::new(Print(loops))));
pub const EVOLUTION: PassInfo =
    PassInfo::function("print<scalar-evolution>", "Prints closed forms and trip counts", |_, _| {
        Ok(Box::new(Print(evolution)))
    });

struct Print(fn(&Body, Env<'_>) -> String);

impl FunctionPass for Print {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        run.print(&self.0(body, env));
    }

    fn prints(&self) -> bool {
        true
    }

    fn is_required(&self) -> bool {
        true
    }
}

/// Spells values as the text format does, numbering those without a name.
fn namer<'a>(body: &'a Body, env: Env<'a>) -> impl Fn(Value) -> String + 'a {
    let is_unnamed = |value: Value| body.name(value).is_empty() && !body.ty(value).is_void();
    let (mut blocks, mut insts) = (IdMap::<Block, usize>::default(), IdMap::<Inst, usize>::default());
    let mut numbers = body.params().filter(|param| is_unnamed(*param)).count()..;
    for block in body.blocks() {
        blocks[block] = is_unnamed(block.into()).then(|| numbers.next()).flatten().unwrap_or(0);
        for inst in body.insts(block).filter(|inst| is_unnamed((*inst).into())) {
            insts[inst] = numbers.next().unwrap_or(0);
        }
    }
    move |value| {
        let of_param = || Some(body.params().take(value.as_arg()?).filter(|param| is_unnamed(*param)).count());
        let number =
            value.as_inst().map(|inst| insts[inst]).or(value.as_block().map(|block| blocks[block])).or_else(of_param);
        match (number, value.as_global()) {
            (Some(number), _) if is_unnamed(value) => format!("%{number}"),
            (Some(_), _) => format!("%{}", env.cx.text(body.name(value))),
            (_, Some(global)) => format!("@{}", env.cx.text(env.globals[global].name)),
            _ => if env.cx.is_zero(value) { "null" } else { "<constant>" }.into(),
        }
    }
}

fn loops(body: &Body, env: Env<'_>) -> String {
    let (nest, name) = (body.loops(), namer(body, env));
    let mut text = format!("Loop info for function '{}':\n", env.cx.text(env.function.name));
    for id in nest.iter() {
        let describe = |&block: &Block| {
            let roles = [
                ("<header>", block == nest.header(id)),
                ("<latch>", body.has_edge(block, nest.header(id))),
                ("<exiting>", body.successors(block).any(|target| !nest.contains(id, target))),
            ];
            roles.into_iter().filter(|role| role.1).fold(name(block.into()), |text, role| text + role.0)
        };
        let (blocks, depth): (Vec<String>, _) = (nest.blocks(id).iter().map(describe).collect(), nest.depth(id));
        text +=
            &format!("{}Loop at depth {depth} containing: {}\n", "    ".repeat(depth as usize - 1), blocks.join(","));
    }
    text
}

fn evolution(body: &Body, env: Env<'_>) -> String {
    let (mut scev, name, function) = (Scev::new(env, body), namer(body, env), env.cx.text(env.function.name));
    let mut text = format!("Classifying expressions for: @{function}\n");
    for inst in body.all_insts() {
        let Some(expr) = scev.of(body, inst.into()) else { continue };
        text += &format!("  {} --> {}", name(inst.into()), scev.display(expr, &name));
        if let Some(id) = body.loops().loop_of(body.block_of(inst)) {
            let last = scev.backedge_count(body, id).and_then(|count| scev.at_iteration(expr, id, count));
            let last = last.zip(scev.width_of(body.ty(inst))).map(|(last, width)| scev.reduce(last, width));
            text += &format!("  Exits: {}", last.map_or("<<Unknown>>".into(), |last| scev.display(last, &name)));
        }
        text.push('\n');
    }
    text += &format!("Determining loop execution counts for: @{function}\n");
    body.loops().iter().fold(text, |text, id| text + &counts(body, &mut scev, id, &name))
}

fn counts(body: &Body, scev: &mut Scev, id: Loop, name: &dyn Fn(Value) -> String) -> String {
    let (total, max) = (scev.backedge_count(body, id), scev.max_backedge_count(body, id));
    let (exits, header) = (scev.exits(body, id).to_vec(), name(body.loops().header(id).into()));
    let mut show = |count: Option<Count>| count.map_or("unpredictable".into(), |count| scev.display(count.expr, name));
    let mut text = format!("Loop {header}: backedge-taken count is {}\n", show(total));
    for exit in exits {
        let kind = if exit.is_exact || exit.limit.is_none() { "" } else { "at most " };
        text += &format!("  exit count for {}: {kind}{}\n", name(exit.block.into()), show(exit.limit));
    }
    let max = max.map_or("unpredictable".into(), |max| max.to_string());
    text + &format!("Loop {header}: constant max backedge-taken count is {max}\n")
}
