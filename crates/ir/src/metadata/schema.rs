//! The kinds of metadata nodes and their fields. The readers, the writers and the verifier work from this table.

use super::dwarf::{self, Names};

/// What a field holds. Every field is stored as one [`Md`](super::Md); numbers are integer constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldType {
    /// Any metadata, or `null`.
    Node,
    /// A string, spelt without `!`.
    String,
    /// A number up to the given maximum.
    Unsigned(u64),
    /// A 32-bit signed number, stored sign-extended.
    Signed,
    Bool,
    /// A number spelt by its name, if it has one.
    Named(&'static Names),
    /// Named bits joined by `|`.
    Flags(&'static Names),
    /// Any metadata; an integer constant is spelt as a bare unsigned number.
    UnsignedOrNode,
    /// Any metadata; an integer constant is spelt as a bare signed number.
    SignedOrNode,
    /// Any metadata; `!DIExpression(DW_OP_consts, N)` is spelt as the bare signed number.
    ExpressionOrNode,
    /// An integer constant of any width: signed, unless the node's `isUnsigned` is set.
    BigInt,
    /// A tuple, spelt in place as `{a, b}`.
    List,
}

/// When a field is spelt. Nodes are normalized so that a writer prints a field exactly when it is
/// [`Presence::is_always_printed`] or not `Md::NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The default value (zero, false, an empty string) is stored as `Md::NONE`.
    UnlessDefault,
    /// Absence differs from every value, so a zero is kept.
    Optional,
    /// Printed even when it is `Md::NONE`, as its default: a number, `""` or `null`.
    Always,
    /// As `Always`, and a reader insists on it.
    Required,
}

impl Presence {
    pub fn is_always_printed(self) -> bool {
        matches!(self, Presence::Always | Presence::Required)
    }
}

/// One field of a kind of node.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub field: Field,
    pub ty: FieldType,
    pub presence: Presence,
    /// The number that `Md::NONE` stands for.
    pub default: u64,
}

macro_rules! fields {
    ($($field:ident $name:literal)*) => {
        /// The name of a field. Kinds of nodes share names, so `Field::Scope` reads the scope of any of them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field),* }

        const FIELD_NAMES: &[&str] = &[$($name),*];
    };
}

fields! {
    Align "align" Allocated "allocated" Annotations "annotations" ApiNotes "apinotes" Arg "arg" Associated "associated"
    AtomGroup "atomGroup" AtomRank "atomRank" Attributes "attributes" BaseType "baseType" Bias "bias"
    BitStride "bitStride" Cc "cc" Checksum "checksum" ChecksumKind "checksumkind" Column "column"
    ConfigMacros "configMacros" ContainingType "containingType" CoroSuspendIdx "coroSuspendIdx" Count "count"
    DataLocation "dataLocation" DataSize "dataSize" DebugInfoForProfiling "debugInfoForProfiling"
    Declaration "declaration" Defaulted "defaulted" Denominator "denominator" Directory "directory"
    Discriminator "discriminator" DwarfAddressSpace "dwarfAddressSpace" DwoId "dwoId" Elements "elements"
    EmissionKind "emissionKind" Encoding "encoding" Entity "entity" EnumKind "enumKind" Enums "enums"
    ExportSymbols "exportSymbols" Expr "expr" ExtraData "extraData" Factor "factor" File "file" Filename "filename"
    Flags "flags" Getter "getter" Globals "globals" Header "header" Identifier "identifier" Imports "imports"
    IncludePath "includePath" InlinedAt "inlinedAt" IsArtificial "isArtificial" IsDecl "isDecl"
    IsDefinition "isDefinition" IsImplicitCode "isImplicitCode" IsLocal "isLocal" IsOptimized "isOptimized"
    IsUnsigned "isUnsigned" KeyInstructions "keyInstructions" Kind "kind" Language "language" Line "line"
    LinkageName "linkageName" LowerBound "lowerBound" Macros "macros" Name "name" NameTableKind "nameTableKind"
    Nodes "nodes" NumExtraInhabitants "num_extra_inhabitants" Numerator "numerator" Offset "offset" Operands "operands"
    Producer "producer" PtrAuthKey "ptrAuthKey" PtrAuthIsAddressDiscriminated "ptrAuthIsAddressDiscriminated"
    PtrAuthExtraDiscriminator "ptrAuthExtraDiscriminator" PtrAuthIsaPointer "ptrAuthIsaPointer"
    PtrAuthAuthenticatesNullValues "ptrAuthAuthenticatesNullValues" RangesBaseAddress "rangesBaseAddress" Rank "rank"
    RetainedNodes "retainedNodes" RetainedTypes "retainedTypes" RuntimeLang "runtimeLang"
    RuntimeVersion "runtimeVersion" Scope "scope" ScopeLine "scopeLine" Sdk "sdk" Setter "setter" Size "size"
    Source "source" SourceLanguageName "sourceLanguageName" SourceLanguageVersion "sourceLanguageVersion"
    SpFlags "spFlags" Specification "specification" SplitDebugFilename "splitDebugFilename"
    SplitDebugInlining "splitDebugInlining" Stride "stride" StringLength "stringLength"
    StringLengthExpression "stringLengthExpression" StringLocationExpression "stringLocationExpression"
    Sysroot "sysroot" Tag "tag" TargetFuncName "targetFuncName" TemplateParams "templateParams"
    ThisAdjustment "thisAdjustment" ThrownTypes "thrownTypes" Type "type" Types "types" Unit "unit"
    UpperBound "upperBound" Value "value" Var "var" VirtualIndex "virtualIndex" VtableHolder "vtableHolder"
}

impl Field {
    /// The field's label in the text format.
    pub fn name(self) -> &'static str {
        FIELD_NAMES[self as usize]
    }
}

macro_rules! node_kinds {
    ($($kind:ident $name:literal [$($first:ident)*] {
        $($field:ident: $ty:expr $(=> $presence:ident $($default:literal)?)?),* $(,)?
    })*) => {
        /// The kind of a node. `Tuple` and `Expression` have a list of operands; all others have fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum NodeKind { $($kind),* }

        impl NodeKind {
            pub const ALL: &[NodeKind] = &[$(NodeKind::$kind),*];

            /// The name after `!` in the text format; empty for a tuple.
            pub fn name(self) -> &'static str {
                match self { $(NodeKind::$kind => $name),* }
            }

            /// The fields, in the order in which they are printed and stored.
            pub const fn fields(self) -> &'static [FieldInfo] {
                match self {
                    $(NodeKind::$kind => const { &[$(FieldInfo {
                        field: Field::$field,
                        ty: $ty,
                        presence: [$(Presence::$presence,)? Presence::UnlessDefault][0],
                        default: [$($($default,)?)? 0][0],
                    }),*] }),*
                }
            }

            /// The fields that LLVM visits before the others when it numbers nodes.
            const fn visited_first(self) -> &'static [Field] {
                match self { $(NodeKind::$kind => &[$(Field::$first),*]),* }
            }
        }
    };
}

const NODE: FieldType = FieldType::Node;
const STRING: FieldType = FieldType::String;
const BOOL: FieldType = FieldType::Bool;
const U8: FieldType = FieldType::Unsigned(u8::MAX as u64);
const U16: FieldType = FieldType::Unsigned(u16::MAX as u64);
const U32: FieldType = FieldType::Unsigned(u32::MAX as u64);
const U64: FieldType = FieldType::Unsigned(u64::MAX);
const I32: FieldType = FieldType::Signed;
const BIG: FieldType = FieldType::BigInt;
const BITS: FieldType = FieldType::UnsignedOrNode;
const BOUND: FieldType = FieldType::SignedOrNode;
const EXPRESSION_BOUND: FieldType = FieldType::ExpressionOrNode;
const TAG: FieldType = FieldType::Named(&dwarf::TAGS);
const ENCODING: FieldType = FieldType::Named(&dwarf::ENCODINGS);
const LANGUAGE: FieldType = FieldType::Named(&dwarf::LANGUAGES);
const MACRO_KIND: FieldType = FieldType::Named(&dwarf::MACRO_KINDS);
const FLAGS: FieldType = FieldType::Flags(&dwarf::FLAGS);

node_kinds! {
    Tuple "" [] {}
    Expression "DIExpression" [] {}
    Location "DILocation" [] {
        Line: U32 => Always, Column: U16, Scope: NODE => Required, InlinedAt: NODE, IsImplicitCode: BOOL,
        AtomGroup: U64, AtomRank: U8,
    }
    LocalVariable "DILocalVariable" [] {
        Name: STRING, Arg: U16, Scope: NODE => Required, File: NODE, Line: U32, Type: NODE, Flags: FLAGS, Align: U32,
        Annotations: NODE,
    }
    DerivedType "DIDerivedType" [File Scope Size Offset] {
        Tag: TAG => Required, Name: STRING, Scope: NODE, File: NODE, Line: U32, BaseType: NODE => Required, Size: BITS,
        Align: U32, Offset: BITS, Flags: FLAGS, ExtraData: NODE, DwarfAddressSpace: U32 => Optional, Annotations: NODE,
        PtrAuthKey: FieldType::Unsigned(7), PtrAuthIsAddressDiscriminated: BOOL => Optional,
        PtrAuthExtraDiscriminator: U16, PtrAuthIsaPointer: BOOL => Optional,
        PtrAuthAuthenticatesNullValues: BOOL => Optional,
    }
    Subprogram "DISubprogram" [File Scope Type Unit Declaration RetainedNodes] {
        Name: STRING, LinkageName: STRING, Scope: NODE => Always, File: NODE, Line: U32, Type: NODE, ScopeLine: U32,
        ContainingType: NODE, VirtualIndex: U32 => Optional, ThisAdjustment: I32, Flags: FLAGS,
        SpFlags: FieldType::Flags(&dwarf::SUBPROGRAM_FLAGS) => Always, Unit: NODE, TemplateParams: NODE,
        Declaration: NODE, RetainedNodes: NODE, ThrownTypes: NODE, Annotations: NODE, TargetFuncName: STRING,
        KeyInstructions: BOOL,
    }
    LexicalBlock "DILexicalBlock" [File] { Scope: NODE => Required, File: NODE, Line: U32, Column: U16 }
    SubroutineType "DISubroutineType" [] {
        Flags: FLAGS, Cc: FieldType::Named(&dwarf::CONVENTIONS), Types: NODE => Required,
    }
    CompositeType "DICompositeType" [File Scope Size Offset] {
        Tag: TAG => Required, Name: STRING, Scope: NODE, File: NODE, Line: U32, BaseType: NODE, Size: BITS, Align: U32,
        Offset: BITS, NumExtraInhabitants: U32, Flags: FLAGS, Elements: NODE, RuntimeLang: LANGUAGE, VtableHolder: NODE,
        TemplateParams: NODE, Identifier: STRING, Discriminator: NODE, DataLocation: NODE, Associated: NODE,
        Allocated: NODE, Rank: BOUND => Optional, Annotations: NODE, Specification: NODE,
        EnumKind: FieldType::Named(&dwarf::ENUM_KINDS) => Optional, BitStride: NODE,
    }
    TemplateTypeParameter "DITemplateTypeParameter" [] { Name: STRING, Type: NODE => Required, Defaulted: BOOL }
    TemplateValueParameter "DITemplateValueParameter" [] {
        Tag: TAG => UnlessDefault 0x30, Name: STRING, Type: NODE, Defaulted: BOOL, Value: NODE => Required,
    }
    Enumerator "DIEnumerator" [] { Name: STRING => Required, Value: BIG => Required, IsUnsigned: BOOL }
    GlobalVariableExpression "DIGlobalVariableExpression" [] { Var: NODE => Required, Expr: NODE => Required }
    GlobalVariable "DIGlobalVariable" [] {
        Name: STRING, LinkageName: STRING, Scope: NODE => Always, File: NODE, Line: U32, Type: NODE,
        IsLocal: BOOL => Always, IsDefinition: BOOL => Always 1, Declaration: NODE, TemplateParams: NODE, Align: U32,
        Annotations: NODE,
    }
    ImportedEntity "DIImportedEntity" [] {
        Tag: TAG => Required, Name: STRING, Scope: NODE => Required, Entity: NODE, File: NODE, Line: U32, Elements: NODE,
    }
    LexicalBlockFile "DILexicalBlockFile" [File] {
        Scope: NODE => Required, File: NODE, Discriminator: U32 => Required,
    }
    Namespace "DINamespace" [] { Name: STRING, Scope: NODE => Required, ExportSymbols: BOOL }
    AssignId "DIAssignID" [] {}
    Subrange "DISubrange" [] {
        Count: BOUND => Optional, LowerBound: BOUND => Optional, UpperBound: BOUND => Optional,
        Stride: BOUND => Optional,
    }
    BasicType "DIBasicType" [] {
        Tag: TAG => UnlessDefault 0x24, Name: STRING, Size: BITS, Align: U32, DataSize: U32, Encoding: ENCODING,
        NumExtraInhabitants: U32, Flags: FLAGS,
    }
    File "DIFile" [] {
        Filename: STRING => Required, Directory: STRING => Required,
        ChecksumKind: FieldType::Named(&dwarf::CHECKSUM_KINDS), Checksum: STRING => Optional, Source: STRING => Optional,
    }
    Label "DILabel" [] {
        Scope: NODE => Required, Name: STRING => Required, File: NODE => Required, Line: U32 => Required, Column: U16,
        IsArtificial: BOOL, CoroSuspendIdx: U32 => Optional,
    }
    CompileUnit "DICompileUnit" [] {
        Language: LANGUAGE => Optional, SourceLanguageName: FieldType::Named(&dwarf::LANGUAGE_NAMES) => Optional,
        SourceLanguageVersion: U32, File: NODE => Required, Producer: STRING, IsOptimized: BOOL => Always,
        Flags: STRING, RuntimeVersion: U32 => Always, SplitDebugFilename: STRING,
        EmissionKind: FieldType::Named(&dwarf::EMISSION_KINDS) => Always, Enums: NODE, RetainedTypes: NODE,
        Globals: NODE, Imports: NODE, Macros: NODE, DwoId: U64, SplitDebugInlining: BOOL => UnlessDefault 1,
        DebugInfoForProfiling: BOOL, NameTableKind: FieldType::Named(&dwarf::NAME_TABLE_KINDS), RangesBaseAddress: BOOL,
        Sysroot: STRING, Sdk: STRING,
    }
    Macro "DIMacro" [] { Type: MACRO_KIND => Required, Line: U32, Name: STRING => Required, Value: STRING }
    MacroFile "DIMacroFile" [] { Type: MACRO_KIND => UnlessDefault 3, Line: U32, File: NODE => Required, Nodes: NODE }
    Module "DIModule" [File] {
        Scope: NODE => Required, Name: STRING => Required, ConfigMacros: STRING, IncludePath: STRING, ApiNotes: STRING,
        File: NODE, Line: U32, IsDecl: BOOL,
    }
    GenericSubrange "DIGenericSubrange" [] {
        Count: EXPRESSION_BOUND, LowerBound: EXPRESSION_BOUND, UpperBound: EXPRESSION_BOUND, Stride: EXPRESSION_BOUND,
    }
    SubrangeType "DISubrangeType" [File] {
        Name: STRING, Scope: NODE, File: NODE, Line: U32, Size: BITS, Align: U32, Flags: FLAGS,
        BaseType: NODE => Always, LowerBound: BOUND => Optional, UpperBound: BOUND => Optional,
        Stride: BOUND => Optional, Bias: BOUND => Optional,
    }
    FixedPointType "DIFixedPointType" [] {
        Tag: TAG => UnlessDefault 0x24, Name: STRING, Size: BITS, Align: U32, Encoding: ENCODING, Flags: FLAGS,
        Kind: FieldType::Named(&dwarf::FIXED_POINT_KINDS) => Always, Factor: I32, Numerator: BIG, Denominator: BIG,
    }
    StringType "DIStringType" [Size] {
        Tag: TAG => UnlessDefault 0x12, Name: STRING, StringLength: NODE, StringLengthExpression: NODE,
        StringLocationExpression: NODE, Size: BITS, Align: U32, Encoding: ENCODING,
    }
    CommonBlock "DICommonBlock" [] {
        Scope: NODE => Required, Declaration: NODE => Always, Name: STRING, File: NODE, Line: U32,
    }
    ObjCProperty "DIObjCProperty" [] {
        Name: STRING, File: NODE, Line: U32, Setter: STRING, Getter: STRING, Attributes: U32, Type: NODE,
    }
    Generic "GenericDINode" [] { Tag: TAG => Required, Header: STRING, Operands: FieldType::List }
}

/// The most fields that any kind has.
pub const MAX_FIELDS: usize = 25;
const KINDS: usize = NodeKind::ALL.len();
const NO_SLOT: u8 = u8::MAX;

static SLOTS: [[u8; FIELD_NAMES.len()]; KINDS] = {
    let mut slots = [[NO_SLOT; FIELD_NAMES.len()]; KINDS];
    let mut kind = 0;
    while kind < KINDS {
        let fields = NodeKind::ALL[kind].fields();
        assert!(fields.len() <= MAX_FIELDS);
        let mut slot = 0;
        while slot < fields.len() {
            slots[kind][fields[slot].field as usize] = slot as u8;
            slot += 1;
        }
        kind += 1;
    }
    slots
};

static VISITING_ORDERS: [[u8; MAX_FIELDS]; KINDS] = {
    let mut orders = [[0; MAX_FIELDS]; KINDS];
    let mut kind = 0;
    while kind < KINDS {
        let first = NodeKind::ALL[kind].visited_first();
        let (mut placed, mut count) = (0u32, 0);
        while count < first.len() {
            orders[kind][count] = SLOTS[kind][first[count] as usize];
            placed |= 1 << orders[kind][count];
            count += 1;
        }
        while count < MAX_FIELDS {
            orders[kind][count] = placed.trailing_ones() as u8;
            placed |= placed + 1;
            count += 1;
        }
        kind += 1;
    }
    orders
};

impl NodeKind {
    pub fn from_name(name: &[u8]) -> Option<NodeKind> {
        NodeKind::ALL.iter().copied().find(|kind| kind.name().as_bytes() == name)
    }

    /// The position of `field` among this kind's fields.
    #[inline]
    pub fn slot(self, field: Field) -> Option<usize> {
        let slot = SLOTS[self as usize][field as usize];
        (slot != NO_SLOT).then_some(slot.into())
    }

    /// Whether the operands are a list of any length, rather than fields.
    pub fn is_list(self) -> bool {
        matches!(self, NodeKind::Tuple | NodeKind::Expression)
    }

    /// Whether equal nodes of this kind get the same id when they are read (unless they are distinct or on a cycle).
    pub fn is_uniqued_on_reading(self) -> bool {
        matches!(self, NodeKind::Tuple | NodeKind::Expression | NodeKind::Location)
    }

    /// Whether instructions can be located in a node of this kind.
    pub fn is_local_scope(self) -> bool {
        matches!(self, NodeKind::Subprogram | NodeKind::LexicalBlock | NodeKind::LexicalBlockFile)
    }

    /// The slot that is visited at the given step when nodes are numbered as LLVM numbers them.
    pub(super) fn visited_slot(self, step: usize) -> usize {
        if self.is_list() { step } else { VISITING_ORDERS[self as usize][step].into() }
    }
}
