//! Attributes: where each may stand, and which exclude each other.

use ferropt_ir::attributes::{AttrPos, MemoryKind, ModRef};
use ferropt_ir::{Attr, AttrList, AttrSet, Attrs, Context, Type};
use rustc_hash::FxHashSet;

use crate::Check;

/// At most one of each group may be on a value.
const EXCLUSIVE_ON_VALUES: &[&[Attr]] = &[
    &[Attr::ByVal, Attr::InAlloca, Attr::Preallocated, Attr::InReg, Attr::Nest, Attr::ByRef],
    &[Attr::ByVal, Attr::InAlloca, Attr::Preallocated, Attr::StructRet, Attr::Nest, Attr::ByRef],
    &[Attr::ReadNone, Attr::ReadOnly, Attr::WriteOnly],
    &[Attr::Writable, Attr::ReadNone, Attr::ReadOnly],
    &[Attr::InAlloca, Attr::ReadOnly],
    &[Attr::StructRet, Attr::Returned],
    &[Attr::ZExt, Attr::SExt],
];

const EXCLUSIVE_ON_FUNCTIONS: &[&[Attr]] = &[
    &[Attr::NoInline, Attr::AlwaysInline],
    &[Attr::OptNone, Attr::OptSize, Attr::OptDebug],
    &[Attr::OptNone, Attr::MinSize, Attr::OptDebug],
    &[Attr::SanitizeRealtime, Attr::SanitizeRealtimeBlocking],
];

/// At most one parameter may have each of these.
const UNIQUE: [Attr; 6] =
    [Attr::Nest, Attr::Returned, Attr::StructRet, Attr::SwiftSelf, Attr::SwiftAsync, Attr::SwiftError];

const BOOLEAN: &[&str] = &["", "true", "false"];
const DENORMAL_MODES: [&[u8]; 5] = [b"", b"ieee", b"preserve-sign", b"positive-zero", b"dynamic"];

/// The sets that were found valid. Far fewer differ than the lists that are made of them.
#[derive(Default)]
pub(crate) struct ValidSets {
    of_functions: FxHashSet<AttrSet>,
    of_results: FxHashSet<(AttrSet, Type)>,
    of_params: FxHashSet<(AttrSet, Type)>,
}

impl ValidSets {
    /// The attributes of a function, or of a call without its variadic arguments.
    pub fn check_list(&mut self, cx: &Context, list: AttrList, function_type: Type, is_intrinsic: bool) -> Check {
        let (result, params, _) = cx.signature(function_type);
        let [own, returned] = [AttrPos::Function, AttrPos::Return].map(|position| cx.attr_set_at(list, position));
        if self.of_functions.insert(own) {
            check_function(cx, cx.attrs(own))?;
        }
        if let Some(size) = cx.attrs(own).alloc_size() {
            let is_integer = |index: u32| params.get(index as usize).is_some_and(|param| param.is_int());
            ensure!(
                is_integer(size.size_param) && size.count_param.is_none_or(is_integer),
                "'allocsize' must name integer parameters"
            );
        }
        if !returned.is_empty() && self.of_results.insert((returned, result)) {
            for attr in cx.attrs(returned).iter() {
                ensure!(attr.allowed_on_return(), "'{}' does not apply to a result", attr.name());
            }
            check_value(cx, cx.attrs(returned), result)?;
        }
        let sets = cx.param_attr_sets(list);
        for (index, &set) in sets.iter().enumerate().filter(|entry| !entry.1.is_empty()) {
            let attrs = cx.attrs(set);
            if attrs.has_any(&UNIQUE) {
                let is_earlier = |attr: Attr| sets[..index].iter().any(|&earlier| cx.attrs(earlier).has(attr));
                for attr in UNIQUE.into_iter().filter(|&attr| attrs.has(attr)) {
                    ensure!(!is_earlier(attr), "more than one parameter has '{}'", attr.name());
                }
            }
            let Some(&param) = params.get(index) else { continue };
            if self.of_params.insert((set, param)) {
                check_param(cx, attrs, param)?;
            }
            ensure!(
                is_intrinsic || !attrs.has_any(&[Attr::ImmArg, Attr::ElementType]),
                "only intrinsics take 'immarg' or 'elementtype'"
            );
            let may_be_returned = || {
                param == result
                    || param.is_vector() && result.is_vector()
                    || !param.is_ptr() && param.is_vector() != result.is_vector()
            };
            ensure!(
                !attrs.has(Attr::Returned) || may_be_returned(),
                "a 'returned' parameter must have the result's type"
            );
            ensure!(!attrs.has(Attr::StructRet) || index < 2, "'sret' must be on the first or second parameter");
            ensure!(
                !attrs.has(Attr::InAlloca) || index + 1 == params.len(),
                "'inalloca' must be on the last parameter"
            );
            let may_write = || cx.fn_memory(list).get(MemoryKind::Argument) & ModRef::WRITE == ModRef::WRITE;
            ensure!(
                !attrs.has(Attr::Writable) || may_write(),
                "'writable' needs a function that may write its arguments"
            );
        }
        Ok(())
    }
}

pub(crate) fn check_param(cx: &Context, attrs: &Attrs, ty: Type) -> Check {
    for attr in attrs.iter() {
        ensure!(attr.allowed_on_param(), "'{}' does not apply to a parameter", attr.name());
        ensure!(
            !attrs.has(Attr::ImmArg) || matches!(attr, Attr::ImmArg | Attr::Range),
            "'immarg' excludes '{}'",
            attr.name()
        );
        if let (Attr::ByVal | Attr::ByRef | Attr::InAlloca | Attr::Preallocated, Some(pointee)) = (attr, attrs.ty(attr))
        {
            ensure!(cx.is_sized(pointee), "the type of '{}' has no size", attr.name());
            ensure!(cx.alloc_size(pointee) < Some(1 << 32), "the type of '{}' is too large", attr.name());
        }
    }
    check_value(cx, attrs, ty)
}

fn check_value(cx: &Context, attrs: &Attrs, ty: Type) -> Check {
    if attrs.is_empty() {
        return Ok(());
    }
    if let Some(attr) = attrs.unfit(cx, ty).next() {
        ensure!(false, "'{}' does not apply to a value of this type", attr.name());
    }
    ensure!(attrs.int(Attr::NoFpClass).is_none_or(|classes| (1..1 << 10).contains(&classes)), "'nofpclass' is invalid");
    let initialized = attrs.initializes();
    let is_ordered =
        initialized.iter().all(|range| range.0 < range.1) && initialized.windows(2).all(|pair| pair[0].1 < pair[1].0);
    ensure!(is_ordered, "the ranges of 'initializes' must be sorted and apart");
    check_exclusive(attrs, EXCLUSIVE_ON_VALUES)
}

fn check_exclusive(attrs: &Attrs, groups: &[&[Attr]]) -> Check {
    for group in groups {
        let mut present = group.iter().filter(|&&attr| attrs.has(attr));
        if let (Some(first), Some(second)) = (present.next(), present.next()) {
            ensure!(false, "'{}' and '{}' exclude each other", first.name(), second.name());
        }
    }
    Ok(())
}

fn check_function(cx: &Context, attrs: &Attrs) -> Check {
    for attr in attrs.iter() {
        ensure!(attr.allowed_on_function(), "'{}' does not apply to a function", attr.name());
    }
    check_exclusive(attrs, EXCLUSIVE_ON_FUNCTIONS)?;
    ensure!(!attrs.has(Attr::OptNone) || attrs.has(Attr::NoInline), "'optnone' needs 'noinline'");
    if let Some(kind) = attrs.int(Attr::AllocKind) {
        let [alloc, realloc, free, uninitialized, zeroed, aligned] = std::array::from_fn(|bit| kind >> bit & 1);
        ensure!(alloc + realloc + free == 1, "'allockind' needs exactly one of alloc, realloc and free");
        ensure!(
            free + uninitialized + zeroed <= 1 && free + aligned <= 1,
            "the words of 'allockind' contradict each other"
        );
    }
    if let Some(range) = attrs.vscale_range() {
        let has_valid_max = range.max == 0 || range.max.is_power_of_two() && range.min <= range.max;
        ensure!(range.min.is_power_of_two() && has_valid_max, "'vscale_range' needs ascending powers of two");
    }
    for &(key, value) in attrs.strings() {
        ensure!(
            is_valid_string(cx.bytes(key), cx.bytes(value)),
            "'{}' is no value of \"{}\"",
            cx.text(value),
            cx.text(key)
        );
    }
    Ok(())
}

fn is_valid_string(key: &[u8], value: &[u8]) -> bool {
    let one_of = |words: &[&str]| words.iter().any(|word| word.as_bytes() == value);
    let parts = || value.split(|&byte| byte == b',');
    match key {
        b"frame-pointer" => one_of(&["all", "non-leaf", "non-leaf-no-reserve", "none", "reserved"]),
        b"sign-return-address" => one_of(&["none", "all", "non-leaf"]),
        b"sign-return-address-key" => one_of(&["a_key", "b_key"]),
        b"no-jump-tables" | b"no-infs-fp-math" | b"no-nans-fp-math" | b"no-signed-zeros-fp-math" => one_of(BOOLEAN),
        b"less-precise-fpmad" | b"no-inline-line-tables" | b"use-sample-profile" => one_of(BOOLEAN),
        b"branch-target-enforcement" | b"branch-protection-pauth-lr" | b"guarded-control-stack" => one_of(BOOLEAN),
        b"patchable-function-prefix" | b"patchable-function-entry" | b"warn-stack-size" => {
            str::from_utf8(value).is_ok_and(|text| text.parse::<u32>().is_ok())
        }
        b"denormal-fp-math" | b"denormal-fp-math-f32" => parts().all(|mode| DENORMAL_MODES.contains(&mode)),
        b"target-features" => parts().all(|feature| matches!(feature.first(), None | Some(b'+' | b'-'))),
        b"alloc-variant-zeroed" => !value.is_empty(),
        b"modular-format" => parts().count() >= 5,
        _ => true,
    }
}
