//! Where the fields of each specialized metadata node stand in its record. The reader and the writer both follow it.

use ferropt_ir::metadata::Field::{self, *};
use ferropt_ir::metadata::{FieldInfo, FieldType, NodeKind};

use self::Cell::{Absent, Plain, PlusOne, ZeroBased};

/// One operand of a record, or a few.
#[derive(Clone, Copy)]
pub enum Cell {
    /// A number, or for a field that holds metadata one more than its id (zero for `null`).
    Plain(Field),
    /// An id, with no way to say `null`.
    ZeroBased(Field),
    /// One more than an optional number.
    PlusOne(Field),
    /// An optional number, or else the given one.
    Absent(Field, u64),
    /// Always zero.
    Unused,
    /// The language of a compile unit; the top bit marks a versioned name.
    Language,
    /// The five fields of pointer authentication, packed.
    PtrAuth,
    /// The width of an enumerator's value.
    Width,
    /// The words of that value, to the end of the record.
    Words,
    /// An integer's number of words above its width, and then the words.
    Wide(Field),
    /// The operands of a tuple, to the end of the record.
    List(Field),
}

/// The packed fields of [`Cell::PtrAuth`], with their widths, from the lowest bit.
pub const PTR_AUTH_FIELDS: [(Field, u32); 5] = [
    (PtrAuthKey, 4),
    (PtrAuthIsAddressDiscriminated, 1),
    (PtrAuthExtraDiscriminator, 16),
    (PtrAuthIsaPointer, 1),
    (PtrAuthAuthenticatesNullValues, 1),
];
pub const VERSIONED_LANGUAGE: u64 = 1 << 63;

/// A record starts with a header whose lowest bit says that the node is distinct.
pub struct Layout {
    pub kind: NodeKind,
    pub code: u32,
    /// The bits of the header that mark this version of the record.
    pub version: u64,
    /// The bit of the header that says that sizes and offsets are metadata rather than numbers.
    pub sizes_are_metadata: u64,
    /// The field that the second bit of the header holds.
    pub header_flag: Option<Field>,
    /// A record may stop early: later releases add cells at the end.
    pub cells: &'static [Cell],
    /// How many LLVM 23 added after those. They are dropped.
    pub newer_cells: usize,
}

macro_rules! cell {
    ($field:ident) => {
        Plain($field)
    };
    (($cell:expr)) => {
        $cell
    };
}

macro_rules! layouts {
    ($($kind:ident = $code:literal $(, $key:ident $value:expr)*; [$($cell:tt)*])*) => {
        static LAYOUTS: &[Layout] = &[$(Layout {
            kind: NodeKind::$kind,
            code: $code,
            cells: &[$(cell!($cell)),*],
            $($key: $value,)*
            ..BARE
        }),*];
    };
}

const BARE: Layout = Layout {
    kind: NodeKind::Tuple,
    code: 0,
    version: 0,
    sizes_are_metadata: 0,
    header_flag: None,
    cells: &[],
    newer_cells: 0,
};

layouts! {
    Location = 7; [Line Column (ZeroBased(Scope)) InlinedAt IsImplicitCode AtomGroup AtomRank]
    LocalVariable = 28, version 2; [Scope Name File Line Type Arg Flags Align Annotations]
    DerivedType = 17, sizes_are_metadata 2; [
        Tag Name File Line Scope BaseType Size Align Offset Flags ExtraData (PlusOne(DwarfAddressSpace)) Annotations
        (Cell::PtrAuth)
    ]
    Subprogram = 21, version 6; [
        Scope Name LinkageName File Line Type ScopeLine ContainingType SpFlags VirtualIndex Flags Unit TemplateParams
        Declaration RetainedNodes ThisAdjustment ThrownTypes Annotations TargetFuncName KeyInstructions
    ]
    LexicalBlock = 22; [Scope File Line Column]
    SubroutineType = 19, version 2; [Flags Types Cc]
    CompositeType = 18, version 2, sizes_are_metadata 4; [
        Tag Name File Line Scope BaseType Size Align Offset Flags Elements RuntimeLang VtableHolder TemplateParams
        Identifier Discriminator DataLocation Associated Allocated Rank Annotations NumExtraInhabitants Specification
        (Absent(EnumKind, u32::MAX as u64)) BitStride
    ]
    TemplateTypeParameter = 25; [Name Type Defaulted]
    TemplateValueParameter = 26; [Tag Name Type Defaulted Value]
    Enumerator = 14, version 4, header_flag Some(IsUnsigned); [(Cell::Width) Name (Cell::Words)]
    GlobalVariableExpression = 37; [Var Expr]
    GlobalVariable = 27, version 4; [
        Scope Name LinkageName File Line Type IsLocal IsDefinition Declaration TemplateParams Align Annotations
    ]
    ImportedEntity = 31; [Tag Scope Entity Line Name File Elements]
    LexicalBlockFile = 23; [Scope File Discriminator]
    Namespace = 24, header_flag Some(ExportSymbols); [Scope Name]
    AssignId = 47; []
    Subrange = 13, version 4; [Count LowerBound UpperBound Stride]
    BasicType = 15, sizes_are_metadata 2, newer_cells 3; [
        Tag Name Size Align Encoding Flags NumExtraInhabitants DataSize
    ]
    File = 16; [Filename Directory ChecksumKind Checksum Source]
    Label = 40, header_flag Some(IsArtificial); [Scope Name File Line Column (Absent(CoroSuspendIdx, u64::MAX))]
    CompileUnit = 20, newer_cells 1; [
        (Cell::Language) File Producer IsOptimized Flags RuntimeVersion SplitDebugFilename EmissionKind Enums
        RetainedTypes (Cell::Unused) Globals Imports DwoId Macros SplitDebugInlining DebugInfoForProfiling NameTableKind
        RangesBaseAddress Sysroot Sdk SourceLanguageVersion
    ]
    Macro = 33; [Type Line Name Value]
    MacroFile = 34; [Type Line File Nodes]
    Module = 32; [File Scope Name ConfigMacros IncludePath ApiNotes Line IsDecl]
    GenericSubrange = 45; [Count LowerBound UpperBound Stride]
    SubrangeType = 48, sizes_are_metadata 2; [
        Name File Line Scope Size Align Flags BaseType LowerBound UpperBound Stride Bias
    ]
    FixedPointType = 49, sizes_are_metadata 2, newer_cells 3; [
        Tag Name Size Align Encoding Flags Kind Factor (Cell::Wide(Numerator)) (Cell::Wide(Denominator))
    ]
    StringType = 41, sizes_are_metadata 2; [
        Tag Name StringLength StringLengthExpression StringLocationExpression Size Align Encoding
    ]
    CommonBlock = 44; [Scope Declaration Name File Line]
    ObjCProperty = 30; [Name File Line Setter Getter Attributes Type]
    Generic = 12; [Tag (Cell::Unused) Header (Cell::List(Operands))]
}

impl Layout {
    pub fn with_code(code: u32) -> Option<&'static Layout> {
        LAYOUTS.iter().find(|layout| layout.code == code)
    }

    /// `None` for tuples and expressions.
    pub fn of(kind: NodeKind) -> Option<&'static Layout> {
        LAYOUTS.iter().find(|layout| layout.kind == kind)
    }
}

/// Whether a field's cell holds an id rather than a number.
#[inline]
pub fn holds_id(info: &FieldInfo, sizes_are_metadata: bool) -> bool {
    match info.ty {
        FieldType::Node | FieldType::String | FieldType::SignedOrNode | FieldType::ExpressionOrNode => true,
        FieldType::UnsignedOrNode => sizes_are_metadata,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_one_cell() {
        for &kind in NodeKind::ALL.iter().filter(|kind| !kind.is_list()) {
            let layout = Layout::of(kind).unwrap();
            let mut covered: Vec<Field> = layout.header_flag.into_iter().collect();
            for &cell in layout.cells {
                match cell {
                    Plain(field) | ZeroBased(field) | PlusOne(field) | Absent(field, _) => covered.push(field),
                    Cell::Wide(field) | Cell::List(field) => covered.push(field),
                    Cell::Language => covered.extend([Language, SourceLanguageName]),
                    Cell::PtrAuth => covered.extend(PTR_AUTH_FIELDS.map(|packed| packed.0)),
                    Cell::Words => covered.push(Value),
                    Cell::Unused | Cell::Width => {}
                }
            }
            covered.sort_by_key(|&field| kind.slot(field));
            assert_eq!(covered, kind.fields().iter().map(|info| info.field).collect::<Vec<_>>(), "{kind:?}");
        }
    }
}
