source_filename = "globals.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl \22marker\22"

%pair = type { i32, ptr }
%"packed name" = type <{ i8, [3 x %pair] }>
%0 = type { half, bfloat }
%handle = type opaque

$group = comdat largest
$shared = comdat any

@shared = linkonce_odr dso_local unnamed_addr constant [6 x i8] c"h\C3\A9\00\\\00", comdat, align 2
@text = private local_unnamed_addr constant [3 x i8] c"hi\00", section ".rodata.x", partition "part"
@0 = internal thread_local(initialexec) global %0 { half 0xH3C00, bfloat 0xR4000 }
@wide = hidden global { i1, i65, i128, i256 } { i1 true, i65 -1, i128 -7, i256 340282366920938463463374607431768211456 }
@floats = weak global { float, double, x86_fp80, fp128, ppc_fp128 } { float 0x7FF8000020000000, double -1.250000e-01, x86_fp80 0xK4000C90FDAA22168C235, fp128 0xL8469898CC51701B84000921FB54442D1, ppc_fp128 0xM400921FB54442D183CA1A62633145C07 }, comdat($group)
@table = protected global [3 x i16] [i16 1, i16 -2, i16 3], code_model "large", no_sanitize_address, !type !0, !type !1
@vectors = global { <2 x i64>, <4 x float>, <2 x ptr> } { <2 x i64> <i64 -9223372036854775808, i64 poison>, <4 x float> splat (float 2.000000e+00), <2 x ptr> <ptr @text, ptr null> }
@nested = global %"packed name" <{ i8 1, [3 x %pair] [%pair { i32 7, ptr @nested }, %pair zeroinitializer, %pair undef] }>
@far = external addrspace(270) externally_initialized global %handle #0
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (ptr dso_local_equivalent @resolver to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@inner = global ptr getelementptr inbounds nuw inrange(-2, 4) (i8, ptr @table, i64 2)
@cast = global ptr addrspacecast (ptr addrspace(270) @far to ptr)
@signed = global ptr ptrauth (ptr no_cfi @resolver, i32 1, i64 99, ptr @signed)
@labels = constant [2 x ptr] [ptr blockaddress(@dispatch, %first), ptr blockaddress(@dispatch, %2)]

@second = weak_odr alias i16, getelementptr (i16, ptr @table, i64 1)

@chosen = ifunc void (), ptr @resolver

define internal ptr @resolver() prefix i32 1 prologue i8 -112 {
  ret ptr @defined
}

define fastcc void @defined() align 32 gc "shadow-stack" !custom !1 {
  ret void
}

define i32 @dispatch(ptr %0) {
  indirectbr ptr %0, [label %first, label %2]

first:
  ret i32 1

2:
  ret i32 2
}

declare !custom !0 noalias noundef align 16 dereferenceable_or_null(8) ptr @allocate(i64 range(i64 1, -1), ptr captures(address, ret: address, provenance) initializes((0, 4), (8, 12)), ptr byval(%pair), double nofpclass(nan ninf), i128 range(i128 -5, 18446744073709551616), target("spirv.Image", i32, 1, 0), ...) #1

attributes #0 = { "data-section"="x" }
attributes #1 = { nounwind allockind("alloc,zeroed") allocsize(0) memory(read, argmem: readwrite, errnomem: write) alignstack=8 uwtable(sync) vscale_range(1,16) "key" "other"="value" }

!named = !{!0, !2}

!0 = !{i64 0, !"name", null}
!1 = !{i64 2, ptr @table, double 1.000000e+00}
!2 = !{!3}
!3 = !{!2, !4}
!4 = distinct !{!4}
