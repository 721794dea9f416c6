; RUN: %opt -passes='sroa<modify-cfg>' -S %s | FileCheck %s --check-prefixes=CHECK,MODIFY
; RUN: %opt -passes='sroa<preserve-cfg>' -S %s | FileCheck %s --check-prefixes=CHECK,PRESERVE

; CHECK-LABEL: @select_of_locals(
; CHECK-NEXT:   select i1 %c, i32 %x, i32 %y
define i32 @select_of_locals(i1 %c, i32 %x, i32 %y) {
  %a = alloca i32
  %b = alloca i32
  store i32 %x, ptr %a
  store i32 %y, ptr %b
  %p = select i1 %c, ptr %a, ptr %b
  %r = load i32, ptr %p
  ret i32 %r
}

; The other pointer may be null, so its load must not be speculated.
; CHECK-LABEL: @select_of_unknown(
; MODIFY-NEXT:   br i1 %c
; MODIFY:        load i32, ptr %other
; MODIFY:        phi i32
; PRESERVE:      load i32, ptr %p
define i32 @select_of_unknown(i1 %c, ptr %other) {
  %a = alloca i32
  store i32 5, ptr %a
  %p = select i1 %c, ptr %a, ptr %other
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @chosen_index(
; CHECK-NOT:    alloca
; CHECK:        select i1 %c, i32 20, i32 10
define i32 @chosen_index(i1 %c) {
  %a = alloca [2 x i32]
  store [2 x i32] [i32 10, i32 20], ptr %a
  %i = select i1 %c, i64 1, i64 0
  %p = getelementptr i32, ptr %a, i64 %i
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @phi(
; CHECK:      far:
; CHECK-NEXT:   [[X:%.*]] = load i32, ptr %other
; CHECK:        phi i32 [ 5, %entry ], [ [[X]], %far ]
define i32 @phi(i1 %c, ptr %other) {
entry:
  %a = alloca i32
  store i32 5, ptr %a
  br i1 %c, label %far, label %join
far:
  br label %join
join:
  %p = phi ptr [ %a, %entry ], [ %other, %far ]
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @write_after_phi(
; CHECK:        store i32 6
; CHECK-NEXT:   load i32, ptr %p
define i32 @write_after_phi(i1 %c, ptr %other) {
entry:
  %a = alloca i32
  store i32 5, ptr %a
  br i1 %c, label %far, label %join
far:
  br label %join
join:
  %p = phi ptr [ %a, %entry ], [ %other, %far ]
  store i32 6, ptr %a
  %r = load i32, ptr %p
  ret i32 %r
}
