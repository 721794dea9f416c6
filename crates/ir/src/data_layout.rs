//! The `target datalayout` string: sizes and alignments of the primitive types.

/// A power of two, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Align(u8);

impl Align {
    pub const ONE: Self = Self(0);
    /// The largest that the IR allows: 4 GiB.
    pub const MAX: Self = Self(32);

    /// `None` unless `bytes` is a power of two up to [`Align::MAX`].
    pub fn new(bytes: u64) -> Option<Self> {
        (bytes.is_power_of_two() && bytes <= Self::MAX.bytes()).then(|| Self(bytes.trailing_zeros() as u8))
    }

    #[inline]
    pub fn from_log2(log2: u32) -> Self {
        Self(log2.min(32) as u8)
    }

    #[inline]
    pub fn log2(self) -> u32 {
        self.0.into()
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address that lies `offset` bytes from one with this alignment.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Self {
        self.min(Self::from_log2(offset.trailing_zeros()))
    }

    #[inline]
    pub fn round_up(self, size: u64) -> u64 {
        size.wrapping_add(self.bytes() - 1) & !(self.bytes() - 1)
    }

    /// The smallest alignment that is at least a value of so many bits.
    pub(crate) fn natural(bits: u64) -> Self {
        Self::from_log2(bits.div_ceil(8).max(1).next_power_of_two().trailing_zeros())
    }
}

/// The alignment that the ABI requires, and the one that the target likes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Alignments {
    pub abi: Align,
    pub preferred: Align,
}

impl Alignments {
    pub(crate) fn both(align: Align) -> Self {
        Self { abi: align, preferred: align }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PointerLayout {
    pub address_space: u32,
    pub bits: u32,
    /// The width of offsets.
    pub index_bits: u32,
    pub align: Alignments,
}

#[derive(Debug, thiserror::Error)]
#[error("malformed data layout specification '{0}'")]
pub struct DataLayoutError(String);

#[derive(Clone, Debug)]
pub struct DataLayout {
    /// The string that this was parsed from.
    pub text: String,
    pub big_endian: bool,
    pub alloca_space: u32,
    pub program_space: u32,
    pub globals_space: u32,
    pub stack_align: Option<Align>,
    pub legal_widths: Vec<u32>,
    non_integral: Vec<u32>,
    /// Address space 0 comes first.
    pointers: Vec<PointerLayout>,
    /// These three are sorted by width.
    integers: Vec<(u32, Alignments)>,
    floats: Vec<(u32, Alignments)>,
    vectors: Vec<(u32, Alignments)>,
    pub(crate) aggregate: Alignments,
}

impl Default for DataLayout {
    fn default() -> Self {
        let natural = |bits: u32| (bits, Alignments::both(Align::natural(bits.into())));
        let long = Alignments { abi: Align(2), preferred: Align(3) };
        Self {
            text: String::new(),
            big_endian: false,
            alloca_space: 0,
            program_space: 0,
            globals_space: 0,
            stack_align: None,
            legal_widths: Vec::new(),
            non_integral: Vec::new(),
            pointers: vec![PointerLayout { address_space: 0, bits: 64, index_bits: 64, align: natural(64).1 }],
            integers: vec![natural(8), natural(16), natural(32), (64, long)],
            floats: [16, 32, 64, 128].map(natural).into(),
            vectors: [64, 128].map(natural).into(),
            aggregate: Alignments { abi: Align::ONE, preferred: Align(3) },
        }
    }
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|number| *number < 1 << 24)
}

fn width(text: &str) -> Option<u32> {
    number(text).filter(|bits| *bits > 0)
}

fn alignment(bits: &str) -> Option<Align> {
    Align::new(number(bits).filter(|bits| bits % 8 == 0 && *bits < 1 << 16).map(|bits| bits / 8)?.into())
}

fn alignments(abi: Align, preferred: Option<&&str>) -> Option<Alignments> {
    let preferred = preferred.map_or(Some(abi), |bits| alignment(bits))?;
    (preferred >= abi).then_some(Alignments { abi, preferred })
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self, DataLayoutError> {
        let mut layout = Self { text: text.to_owned(), ..Self::default() };
        for item in text.split('-').filter(|_| !text.is_empty()) {
            layout.apply(item).ok_or_else(|| DataLayoutError(item.to_owned()))?;
        }
        Ok(layout)
    }

    fn apply(&mut self, item: &str) -> Option<()> {
        let (letter, rest) = item.split_at_checked(1)?;
        let fields: Vec<&str> = rest.split(':').collect();
        match (letter, fields.as_slice()) {
            ("e" | "E", [""]) => self.big_endian = letter == "E",
            ("m", ["", "e" | "l" | "m" | "o" | "x" | "w" | "a"]) | ("s", _) => {}
            ("S", ["0"]) => self.stack_align = None,
            ("S", [bits]) => self.stack_align = Some(alignment(bits)?),
            ("A", [space]) => self.alloca_space = number(space)?,
            ("P", [space]) => self.program_space = number(space)?,
            ("G", [space]) => self.globals_space = number(space)?,
            ("F", [rule]) => _ = alignment(rule.strip_prefix(['i', 'n'])?)?,
            ("n", ["i", spaces @ ..]) => {
                self.non_integral.extend(spaces.iter().map(|space| width(space)).collect::<Option<Vec<_>>>()?);
            }
            ("n", widths) => self.legal_widths = widths.iter().map(|bits| width(bits)).collect::<Option<_>>()?,
            ("a", ["" | "0", abi, more @ ..]) if more.len() < 2 => {
                self.aggregate = alignments(if *abi == "0" { Align::ONE } else { alignment(abi)? }, more.first())?;
            }
            ("i" | "f" | "v", [bits, abi, more @ ..]) if more.len() < 2 => {
                let entry = (width(bits)?, alignments(alignment(abi)?, more.first())?);
                let table = match letter {
                    "i" => &mut self.integers,
                    "f" => &mut self.floats,
                    _ => &mut self.vectors,
                };
                table.retain(|known| known.0 != entry.0);
                table.insert(table.partition_point(|known| known.0 < entry.0), entry);
            }
            ("p", [space, bits, abi, more @ ..]) if more.len() < 3 => {
                let unnamed = space.split('(').next()?;
                let digits = unnamed.trim_start_matches(['u', 'e']);
                let address_space = if digits.is_empty() { 0 } else { number(digits)? };
                if digits.len() < unnamed.len() {
                    self.non_integral.push(address_space);
                }
                let bits = width(bits)?;
                let index_bits = more.get(1).map_or(Some(bits), |text| width(text)).filter(|index| *index <= bits)?;
                let align = alignments(alignment(abi)?, more.first())?;
                self.pointers.retain(|known| known.address_space != address_space);
                self.pointers.push(PointerLayout { address_space, bits, index_bits, align });
                self.pointers.sort_by_key(|known| known.address_space);
            }
            _ => return None,
        }
        Some(())
    }

    #[inline]
    pub fn pointer(&self, address_space: u32) -> &PointerLayout {
        self.pointers.iter().find(|known| known.address_space == address_space).unwrap_or(&self.pointers[0])
    }

    /// Whether pointers of this space must not be turned into integers or made from them.
    pub fn is_non_integral(&self, address_space: u32) -> bool {
        self.non_integral.contains(&address_space)
    }

    pub fn is_legal_width(&self, bits: u32) -> bool {
        self.legal_widths.contains(&bits)
    }

    /// 0 when the layout names none.
    pub fn largest_legal_width(&self) -> u32 {
        self.legal_widths.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn integer_align(&self, bits: u32) -> Alignments {
        self.integers.iter().find(|known| known.0 >= bits).unwrap_or(&self.integers[self.integers.len() - 1]).1
    }

    pub(crate) fn float_align(&self, bits: u64) -> Alignments {
        exact_or_natural(&self.floats, bits)
    }

    pub(crate) fn vector_align(&self, bits: u64) -> Alignments {
        exact_or_natural(&self.vectors, bits)
    }
}

fn exact_or_natural(table: &[(u32, Alignments)], bits: u64) -> Alignments {
    let exact = table.iter().find(|known| u64::from(known.0) == bits);
    exact.map_or_else(|| Alignments::both(Align::natural(bits)), |known| known.1)
}
