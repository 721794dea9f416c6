//! Turns pipeline text into passes.

use ferropt_ipo::{Cgscc, CgsccStep};
use ferropt_pass::{Factory, FunctionPipeline, Level, Options, Params, PassInfo, PassKind, Pipeline};

use crate::syntax::{self, Element};
use crate::{Phase, level_text, unknown};

/// Analyses are computed when a pass asks and dropped when stale, so `require<>` and `invalidate<>` ask for nothing new.
const ANALYSES: &[&str] = &[
    "aa",
    "all",
    "assumptions",
    "basic-aa",
    "block-freq",
    "branch-prob",
    "callgraph",
    "demanded-bits",
    "domtree",
    "globals-aa",
    "lazy-value-info",
    "lcg",
    "loops",
    "memdep",
    "memoryssa",
    "opt-remark-emit",
    "postdomtree",
    "profile-summary",
    "scalar-evolution",
    "scoped-noalias-aa",
    "target-ir",
    "target-lib-info",
    "tbaa",
];
const MAX_REPEATS: usize = 1000;

/// Builds pipelines from the built-in passes and any that were added.
#[derive(Clone, Default)]
pub struct PipelineBuilder {
    pub options: Options,
    /// Passes of one's own. They hide built-in passes of the same name.
    pub extra: Vec<PassInfo>,
    /// Inside a level's pipeline, a pass is skipped where it has seen the same code before.
    skips_repeats: bool,
}

impl PipelineBuilder {
    /// Adds the passes of `text` to the end of a pipeline.
    pub fn append(&self, pipeline: &mut Pipeline, text: &str) -> Result<(), String> {
        self.module_passes(pipeline, &syntax::parse(text)?)
    }

    fn module_passes(&self, pipeline: &mut Pipeline, elements: &[Element<'_>]) -> Result<(), String> {
        for element in elements {
            match (element.name, &element.inner, Phase::from_name(element.name)) {
                ("module", Some(inner), _) => self.module_passes(pipeline, inner)?,
                ("repeat", Some(inner), _) => {
                    (0..repeats(element)?).try_for_each(|_| self.module_passes(pipeline, inner))?
                }
                ("cgscc", Some(inner), _) => self.cgscc(pipeline, inner)?,
                ("devirt", Some(_), _) => self.cgscc(pipeline, std::slice::from_ref(element))?,
                (_, None, Some(phase)) => {
                    let level = Level::from_name(element.params)
                        .ok_or_else(|| format!("'{}' needs a level: <O0> to <O3>, <Os> or <Oz>", element.name))?;
                    let mut builder = Self { skips_repeats: true, ..self.clone() };
                    builder.options.level = level;
                    builder.append(pipeline, &level_text(level, phase))?;
                }
                _ => match self.find(element) {
                    Some((PassInfo { name, kind: PassKind::Module(factory), .. }, params)) => {
                        pipeline.push_module(name, self.make(name, factory, params)?);
                    }
                    _ => self.function_passes(pipeline.functions(), std::slice::from_ref(element))?,
                },
            }
        }
        Ok(())
    }

    fn cgscc(&self, pipeline: &mut Pipeline, elements: &[Element<'_>]) -> Result<(), String> {
        let (mut steps, mut afterwards) = (Vec::new(), Vec::new());
        self.cgscc_steps(&mut steps, &mut afterwards, elements)?;
        if !steps.is_empty() {
            pipeline.push_module("cgscc", Box::new(Cgscc(steps)));
        }
        afterwards.into_iter().try_for_each(|element| self.module_passes(pipeline, std::slice::from_ref(element)))
    }

    fn cgscc_steps<'e, 't>(
        &self,
        steps: &mut Vec<CgsccStep>,
        afterwards: &mut Vec<&'e Element<'t>>,
        elements: &'e [Element<'t>],
    ) -> Result<(), String> {
        for element in elements {
            match (element.name, &element.inner) {
                ("cgscc", Some(inner)) => self.cgscc_steps(steps, afterwards, inner)?,
                ("repeat", Some(inner)) => {
                    (0..repeats(element)?).try_for_each(|_| self.cgscc_steps(steps, afterwards, inner))?
                }
                ("devirt", Some(inner)) => {
                    let mut repeated = Vec::new();
                    self.cgscc_steps(&mut repeated, afterwards, inner)?;
                    steps.push(CgsccStep::Devirtualize(repeats(element)?, repeated));
                }
                // It edits callers, which may be running.
                ("argpromotion", None) => afterwards.push(element),
                (name, inner) => {
                    let mut params = Params::new(element.params);
                    if let Some(step) = CgsccStep::named(name, &mut params, &self.options)?.filter(|_| inner.is_none())
                    {
                        params.finish().map_err(|message| format!("{name}: {message}"))?;
                        steps.push(step);
                        continue;
                    }
                    if !matches!(steps.last(), Some(CgsccStep::Functions(_))) {
                        steps.push(CgsccStep::Functions(FunctionPipeline::default()));
                    }
                    if let Some(CgsccStep::Functions(functions)) = steps.last_mut() {
                        self.function_passes(functions, std::slice::from_ref(element))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn function_passes(&self, pipeline: &mut FunctionPipeline, elements: &[Element<'_>]) -> Result<(), String> {
        for element in elements {
            match (element.name, &element.inner) {
                // Each loop pass walks the loops itself.
                ("function" | "loop" | "loop-mssa", Some(inner)) => self.function_passes(pipeline, inner)?,
                ("repeat", Some(inner)) => {
                    (0..repeats(element)?).try_for_each(|_| self.function_passes(pipeline, inner))?
                }
                (name, Some(_)) => return Err(format!("'{name}(...)' cannot hold passes here")),
                ("require" | "invalidate", None) if ANALYSES.contains(&element.params) => {}
                ("require" | "invalidate", None) => {
                    return Err(unknown("analysis", element.params, ANALYSES.iter().copied()));
                }
                (name, None) => match self.find(element) {
                    Some((PassInfo { name, kind: PassKind::Function(factory), .. }, params)) => {
                        let identity = self.skips_repeats.then(|| format!("{name}<{params}>"));
                        pipeline.push(name, self.make(name, factory, params)?, identity);
                    }
                    Some(_) => {
                        return Err(format!(
                            "'{name}' works on the whole module, and cannot stand among function passes"
                        ));
                    }
                    None => return Err(unknown("pass", name, self.known().map(|pass| pass.name))),
                },
            }
        }
        Ok(())
    }

    fn known(&self) -> impl Iterator<Item = PassInfo> {
        self.extra.iter().copied().chain(crate::passes().copied())
    }

    /// The pass that an element names, with the parameters that are not part of its name.
    fn find<'t>(&self, element: &Element<'t>) -> Option<(PassInfo, &'t str)> {
        self.known().filter(|_| element.inner.is_none()).find_map(|pass| {
            match pass.name.strip_prefix(element.name)? {
                "" => Some((pass, element.params)),
                rest => (rest.strip_circumfix('<', '>')? == element.params).then_some((pass, "")),
            }
        })
    }

    fn make<P: ?Sized>(&self, name: &str, factory: Factory<P>, params: &str) -> Result<Box<P>, String> {
        let mut params = Params::new(params);
        let pass = factory(&mut params, &self.options).and_then(|pass| params.finish().map(|()| pass));
        pass.map_err(|message| format!("{name}: {message}"))
    }
}

fn repeats(element: &Element<'_>) -> Result<usize, String> {
    let count = element.params.parse().ok().filter(|count| *count <= MAX_REPEATS);
    count.ok_or_else(|| format!("'{}' needs a count up to {MAX_REPEATS}", element.name))
}
