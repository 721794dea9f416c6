; `llvm_23.bc` is this file through LLVM 23's `llvm-as`.
; RUN: %opt -S %s | FileCheck %s --check-prefixes=CHECK,TEXT
; RUN: %opt %S/llvm_23.bc | llvm-dis-22 | FileCheck %s --check-prefixes=CHECK,BITCODE

; CHECK: module asm "# first"
; CHECK-NEXT: module asm "# second"
; CHECK-NEXT: module asm "# third"
module asm(target_cpu: "x86-64")
    "# first"
    "# second"
module asm "# third"

; CHECK: @singles = global [4 x float] [float 0x3FF4CCCCC0000000, float 0x3FF0000020000000, float 0xFFF0000000000000, float 0x7FF00000A0000000]{{$}}
@singles = global [4 x float] [float 1.3, float f0x3F800001, float -inf, float +snan(0x5)], !guid !{i64 7}
; Rounding to a double first would give 1.0.
; CHECK: @once = global float 0x3FF0000020000000
@once = global float 1.00000005960464477539062500001
; CHECK: @others = global { half, double, x86_fp80, fp128, ppc_fp128 } { half 0xHFE00, double 0x7FF8000000000123, x86_fp80 0xK3FFBCCCCCCCCCCCCCCCD, fp128 0xL00000000000000013FFF800000000000, ppc_fp128 0xM3FF80000000000000000000000000000 }
@others = global { half, double, x86_fp80, fp128, ppc_fp128 } { half -qnan, double +nan(0x123), x86_fp80 0.1, fp128 f0x3FFF8000000000000000000000000001, ppc_fp128 1.5 }
; CHECK: @nulls = global <2 x ptr> zeroinitializer
@nulls = global <2 x ptr> splat (ptr null)

; CHECK: define ptr @forms(ptr dead_on_return %whole, ptr %part, i32 %x) #[[#FORMS:]] align 4 !dbg
define ptr @forms(ptr dead_on_return %whole, ptr dead_on_return(8) %part, i32 %x) flatten nooutline denormal_fpenv(preservesign|dynamic, float: positivezero) align 4 prefalign(64) !dbg !3 {
; CHECK-NEXT: uitofp nneg i32 %x to float
  %unsigned = uitofp nsz nneg i32 %x to float
; CHECK-NEXT: sitofp i32 %x to float
  %signed = sitofp nnan i32 %x to float
; CHECK-NEXT: load float, ptr %whole, align 4{{$}}
  %loaded = load float, ptr %whole, !nofpclass !{i32 3}
; CHECK-NEXT: call ptr @llvm.returnaddress(i32 0)
  %address = call ptr @llvm.returnaddress.p0(i32 0)
  ret ptr %address
}

; Only bitcode tells that its objects may be freed while the function runs.
; TEXT: @freed(ptr dereferenceable(4) %any,
; BITCODE: define noundef ptr @freed(ptr noundef %any, ptr noalias noundef %box,
; CHECK-SAME: ptr noalias nofree dereferenceable(4) %unique, ptr noalias readonly dereferenceable(4) %shared)
define dereferenceable(4) ptr @freed(ptr dereferenceable(4) %any, ptr noalias dereferenceable_or_null(4) %box, ptr noalias nofree dereferenceable(4) %unique, ptr noalias readonly dereferenceable(4) %shared) {
; BITCODE-NEXT: load ptr, ptr %any, align 8{{$}}
  %inner = load ptr, ptr %any, !dereferenceable !{i64 4}
  ret ptr %inner
}

; CHECK: declare void @effects() #[[#EFFECTS:]]
declare void @effects() memory(readwrite, target_mem: none) denormal_fpenv(float: preservesign)

; CHECK: #[[#FORMS]] = { "denormal-fp-math"="preserve-sign,dynamic" "denormal-fp-math-f32"="positive-zero,positive-zero" "nooutline" }
; CHECK: #[[#EFFECTS]] = { memory(readwrite, target_mem0: none, target_mem1: none) "denormal-fp-math"="ieee,ieee" "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
; CHECK: !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2)
!2 = !DIFile(filename: "lib.rs", directory: "")
!3 = distinct !DISubprogram(name: "forms", file: !2, type: !DISubroutineType(types: !{!4}), unit: !1, spFlags: DISPFlagDefinition)
!4 = !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)
