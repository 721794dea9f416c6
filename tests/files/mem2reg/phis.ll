; RUN: %opt -passes=mem2reg -S %s | FileCheck %s

declare i1 @more()
declare void @use(i32)

; A phi goes where a load needs one, and nowhere else.
; CHECK-LABEL: @pruned(
; CHECK:      loop:
; CHECK-NEXT:   %sum = phi i32 [ 0, %entry ], [ %next, %join ]
; CHECK-NOT:    phi
; CHECK:      join:
; CHECK-NEXT:   %step = phi i32 [ 1, %loop ], [ 2, %other ]
; CHECK-NEXT:   %next = add i32 %sum, %step
; CHECK:        ret i32 %next
define i32 @pruned(i1 %c) {
entry:
  %sum = alloca i32
  %step = alloca i32
  store i32 0, ptr %sum
  br label %loop
loop:
  store i32 1, ptr %step
  br i1 %c, label %other, label %join
other:
  store i32 2, ptr %step
  br label %join
join:
  %a = load i32, ptr %sum
  %b = load i32, ptr %step
  %next = add i32 %a, %b
  store i32 %next, ptr %sum
  %again = call i1 @more()
  br i1 %again, label %loop, label %exit
exit:
  %r = load i32, ptr %sum
  ret i32 %r
}

; A load before the only store sees the store of the iteration before.
; CHECK-LABEL: @load_before_store(
; CHECK:        %v = phi i32 [ undef, %entry ], [ %x, %loop ]
; CHECK-NEXT:   call void @use(i32 %v)
define void @load_before_store(i32 %x) {
entry:
  %v = alloca i32
  br label %loop
loop:
  %old = load i32, ptr %v
  call void @use(i32 %old)
  store i32 %x, ptr %v
  br label %loop
}

; CHECK-LABEL: @address_in_a_variable(
; CHECK-NEXT:   ret i32 7
define i32 @address_in_a_variable() {
  %v = alloca i32
  %p = alloca ptr
  store ptr %v, ptr %p
  %q = load ptr, ptr %p
  store i32 7, ptr %q
  %r = load i32, ptr %v
  ret i32 %r
}

; CHECK-LABEL: @kept(
; CHECK-NEXT:   %volatile = alloca
; CHECK-NEXT:   %punned = alloca
define float @kept() {
  %volatile = alloca i32
  %punned = alloca i32
  store volatile i32 1, ptr %volatile
  store i32 1, ptr %punned
  %r = load float, ptr %punned
  ret float %r
}

; CHECK-LABEL: @unreachable_cycle(
; CHECK-NOT:    alloca
define void @unreachable_cycle() {
entry:
  %v = alloca i32
  ret void
first:
  %x = load i32, ptr %v
  br label %second
second:
  store i32 %x, ptr %v
  call void @use(i32 %x)
  br label %first
}
