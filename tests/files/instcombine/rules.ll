; How rules are matched: commuted operands, vectors, flags, and the count of instructions.
; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s

declare void @use(i32)

; CHECK-LABEL: @commuted(
; CHECK-NEXT: %r = xor i32 %{{[xy]}}, %{{[xy]}}
; CHECK-NEXT: ret i32 %r
define i32 @commuted(i32 %x, i32 %y) {
  %both = and i32 %y, %x
  %not = xor i32 -1, %both
  %either = or i32 %x, %y
  %r = and i32 %not, %either
  ret i32 %r
}

; CHECK-LABEL: @lane_by_lane(
; CHECK-NEXT: lshr <2 x i8> %x, <i8 1, i8 3>
define <2 x i8> @lane_by_lane(<2 x i8> %x) {
  %r = udiv <2 x i8> %x, <i8 2, i8 8>
  ret <2 x i8> %r
}

; CHECK-LABEL: @one_lane_fails_the_guard(
; CHECK-NEXT: udiv <2 x i8> %x, <i8 2, i8 7>
define <2 x i8> @one_lane_fails_the_guard(<2 x i8> %x) {
  %r = udiv <2 x i8> %x, <i8 2, i8 7>
  ret <2 x i8> %r
}

; CHECK-LABEL: @sum_keeps_flag(
; CHECK-NEXT: add nsw i8 %x, 120
define i8 @sum_keeps_flag(i8 %x) {
  %a = add nsw i8 %x, 100
  %r = add nsw i8 %a, 20
  ret i8 %r
}

; CHECK-LABEL: @sum_overflows(
; CHECK-NEXT: add i8 %x, -56
define i8 @sum_overflows(i8 %x) {
  %a = add nsw i8 %x, 100
  %r = add nsw i8 %a, 100
  ret i8 %r
}

; Factoring would add an instruction, because both products stay.
; CHECK-LABEL: @shared_operands(
; CHECK: add i32 %a, %b
define i32 @shared_operands(i32 %x, i32 %y, i32 %z) {
  %a = mul i32 %x, %y
  %b = mul i32 %x, %z
  call void @use(i32 %a)
  call void @use(i32 %b)
  %r = add i32 %a, %b
  ret i32 %r
}

; CHECK-LABEL: @lazy_stays_lazy(
; CHECK-NEXT: select i1 %a, i1 %b, i1 false
define i1 @lazy_stays_lazy(i1 %a, i1 %b) {
  %r = select i1 %a, i1 %b, i1 false
  ret i1 %r
}

; CHECK-LABEL: @range_check(
; CHECK-NEXT: [[OFFSET:%.*]] = add i8 %c, -48
; CHECK-NEXT: icmp ult i8 [[OFFSET]], 10
define i1 @range_check(i8 %c) {
  %wide = sext i8 %c to i32
  %low = icmp sge i32 %wide, 48
  %high = icmp sle i32 %wide, 57
  %r = select i1 %low, i1 %high, i1 false
  ret i1 %r
}

; CHECK-LABEL: @swap_bytes(
; CHECK-NEXT: call i16 @llvm.bswap.i16(i16 %x)
; CHECK-NEXT: ret
define i16 @swap_bytes(i16 %x) {
  %wide = zext i16 %x to i32
  %up = shl i32 %wide, 8
  %down = lshr i32 %wide, 8
  %both = or i32 %up, %down
  %r = trunc i32 %both to i16
  ret i16 %r
}

; CHECK-LABEL: @strict_floats(
; CHECK-NEXT: fadd double %x, 1.0
; CHECK-NEXT: fadd double %a, 2.0
define double @strict_floats(double %x) {
  %a = fadd double %x, 1.0
  %r = fadd double %a, 2.0
  ret double %r
}

; CHECK-LABEL: @loose_floats(
; CHECK-NEXT: fadd reassoc nsz double %x, 3.0
define double @loose_floats(double %x) {
  %a = fadd reassoc nsz double %x, 1.0
  %r = fadd reassoc nsz double %a, 2.0
  ret double %r
}

; What the select did not pick may be poison by a flag or an attribute, and must not reach the result.
; CHECK-LABEL: @unpicked_flag(
; CHECK-NOT:  samesign
; CHECK:      ret i1
define i1 @unpicked_flag(i1 %c, i32 %x, i32 %y) {
  %below = icmp ult i32 %x, %y
  %not_below = icmp samesign uge i32 %x, %y
  %r = select i1 %c, i1 %below, i1 %not_below
  ret i1 %r
}

; CHECK-LABEL: @unpicked_attribute(
; CHECK-NOT:  range(i8 1, 2)
; CHECK:      ret i8
define i8 @unpicked_attribute(i32 %x, i32 %y) {
  %same = icmp eq i32 %x, %y
  %order = call range(i8 1, 2) i8 @llvm.ucmp.i8.i32(i32 %x, i32 %y)
  %r = select i1 %same, i8 0, i8 %order
  ret i8 %r
}

; CHECK-LABEL: @unreached_flag(
; CHECK-NOT:  samesign
; CHECK:      ret i1
define i1 @unreached_flag(i8 %x, i8 %y) {
  %at_least = icmp sge i8 %x, %y
  %is_nine = icmp samesign eq i8 %x, 9
  %r = select i1 %at_least, i1 %is_nine, i1 false
  ret i1 %r
}
