//! What the optimizer knows of the machine.

use crate::DataLayout;
use crate::data_layout::DataLayoutError;

/// The architectures that have tuned costs.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Arch {
    X86_64,
    AArch64,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// As the module spells it; empty when it has none.
    pub triple: String,
    pub arch: Arch,
    pub data_layout: DataLayout,
}

impl Target {
    /// An empty `data_layout` is derived from the triple.
    pub fn new(triple: &str, data_layout: &str) -> Result<Self, DataLayoutError> {
        let arch = match triple.split('-').next().unwrap_or_default() {
            "x86_64" | "x86_64h" | "amd64" => Arch::X86_64,
            "aarch64" | "arm64" | "arm64e" => Arch::AArch64,
            _ => Arch::Other,
        };
        let data_layout = match data_layout {
            "" => DataLayout::parse(&usual_data_layout(triple, arch))?,
            given => DataLayout::parse(given)?,
        };
        Ok(Self { triple: triple.to_owned(), arch, data_layout })
    }

    pub fn is_apple(&self) -> bool {
        is_apple(&self.triple)
    }

    pub fn is_windows(&self) -> bool {
        is_windows(&self.triple)
    }

    /// Whether threads may run in lockstep, so that control flow has more meaning than the IR shows.
    pub fn is_gpu(&self) -> bool {
        ["amdgcn", "r600", "nvptx", "spir", "dxil"].iter().any(|arch| self.triple.starts_with(arch))
    }
}

fn is_apple(triple: &str) -> bool {
    ["darwin", "macos", "-ios", "-tvos", "-watchos", "-macho"].iter().any(|system| triple.contains(system))
}

fn is_windows(triple: &str) -> bool {
    ["windows", "win32", "mingw", "cygwin"].iter().any(|system| triple.contains(system)) && !triple.ends_with("-elf")
}

/// Empty for a triple that is not known here.
fn usual_data_layout(triple: &str, arch: Arch) -> String {
    const SPACES: &str = "p270:32:32-p271:32:32-p272:64:64";
    let mangling = match () {
        () if is_apple(triple) => 'o',
        () if is_windows(triple) => 'w',
        () => 'e',
    };
    match (arch, mangling, triple.split('-').next().unwrap_or_default()) {
        (Arch::X86_64, ..) => {
            let pointer = if triple.ends_with("x32") { "p:32:32-" } else { "" };
            format!("e-m:{mangling}-{pointer}{SPACES}-i64:64-i128:128-f80:128-n8:16:32:64-S128")
        }
        (Arch::AArch64, 'o', _) => format!("e-m:o-{SPACES}-i64:64-i128:128-n32:64-S128-Fn32"),
        (Arch::AArch64, 'w', _) => format!("e-m:w-{SPACES}-p:64:64-i32:32-i64:64-i128:128-n32:64-S128-Fn32"),
        (Arch::AArch64, ..) => format!("e-m:e-{SPACES}-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"),
        (_, 'e' | 'o', "i386" | "i486" | "i586" | "i686") => {
            let long_double = if mangling == 'o' { 128 } else { 32 };
            format!("e-m:{mangling}-p:32:32-{SPACES}-i128:128-f64:32:64-f80:{long_double}-n8:16:32-S128")
        }
        (_, _, "riscv64") => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128".into(),
        (_, _, "riscv32") => "e-m:e-p:32:32-i64:64-n32-S128".into(),
        (_, _, "wasm32") => "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20".into(),
        _ => String::new(),
    }
}
