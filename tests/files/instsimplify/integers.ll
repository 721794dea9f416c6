; RUN: %opt -passes=instsimplify -S %s | FileCheck %s

; CHECK-LABEL: @regrouped(
; CHECK-NEXT: ret i32 %y
define i32 @regrouped(i32 %x, i32 %y) {
  %sum = add i32 %x, %y
  %r = sub i32 %sum, %x
  ret i32 %r
}

; CHECK-LABEL: @boolean_law(
; CHECK-NEXT: ret i8 %x
define i8 @boolean_law(i8 %x, i8 %y) {
  %not = xor i8 %y, -1
  %a = and i8 %x, %y
  %b = and i8 %not, %x
  %r = or i8 %a, %b
  ret i8 %r
}

; CHECK-LABEL: @even_round_a_cycle(
; CHECK: ret i64 0
define i64 @even_round_a_cycle(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 8, %entry ], [ %next, %loop ]
  %next = add i64 %i, 6
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  %r = and i64 %i, 1
  ret i64 %r
}

; CHECK-LABEL: @bounds_check(
; CHECK: inside:
; CHECK-NEXT: ret i1 true
; CHECK: outside:
; CHECK-NEXT: %half2 = lshr
define i1 @bounds_check(i64 %i, i64 %len) {
  %ok = icmp ult i64 %i, %len
  br i1 %ok, label %inside, label %outside
inside:
  %half = lshr i64 %i, 1
  %a = icmp ult i64 %half, %len
  ret i1 %a
outside:
  %half2 = lshr i64 %i, 1
  %b = icmp ult i64 %half2, %len
  ret i1 %b
}

; The sum may be poison where the select gives 0 or the constant.
; CHECK-LABEL: @select_hides_poison(
; CHECK: select
define i8 @select_hides_poison(i8 %x) {
  %max = icmp eq i8 %x, 127
  %next = add nsw i8 %x, 1
  %r = select i1 %max, i8 -128, i8 %next
  ret i8 %r
}

; The bound of the select's condition is the phi that the select feeds.
; CHECK-LABEL: @minimum_in_a_cycle(
; CHECK: %r = and i32 %least, 255
define i32 @minimum_in_a_cycle(ptr %p, i1 %again) {
entry:
  br label %loop
loop:
  %least = phi i32 [ 1000, %entry ], [ %next, %loop ]
  %v = load volatile i32, ptr %p
  %less = icmp ult i32 %v, %least
  %next = select i1 %less, i32 %v, i32 %least
  br i1 %again, label %loop, label %exit
exit:
  %r = and i32 %least, 255
  ret i32 %r
}
