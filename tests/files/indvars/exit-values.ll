; RUN: %opt -passes=indvars,loop-deletion -S %s | FileCheck %s
; RUN: %opt -passes=indvars -scev-cheap-expansion-budget=0 -pass-remarks=indvars -pass-remarks-missed=indvars \
; RUN:   -disable-output %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: %opt -passes=indvars -replexitval=unusedindvarinloop -S %s | FileCheck %s --check-prefix=UNUSED

; REMARK-DAG: exit value replaced by its closed form (cost={{[0-9]+}}, budget=0; the loop can then be deleted)
; REMARK-DAG: exit value not replaced: the loop must compute it anyway
; REMARK-DAG: exit value not replaced: its closed form is too costly

declare void @use(i32)

; CHECK-LABEL: @nested_sum(
; CHECK-NOT:    phi
; CHECK:        ret i32 4950
define i32 @nested_sum() {
entry:
  br label %outer
outer:
  %i = phi i32 [ 1, %entry ], [ %i.next, %latch ]
  %total = phi i32 [ 0, %entry ], [ %sum.next, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %sum = phi i32 [ %total, %outer ], [ %sum.next, %inner ]
  %sum.next = add i32 %sum, 1
  %j.next = add i32 %j, 1
  %more = icmp ult i32 %j.next, %i
  br i1 %more, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %again = icmp ult i32 %i.next, 100
  br i1 %again, label %outer, label %exit
exit:
  ret i32 %sum.next
}

; The result derives from %begin, whatever it is equal to.
; CHECK-LABEL: @provenance(
; CHECK:        [[R:%.*]] = getelementptr i8, ptr %begin,
; CHECK:        ret ptr [[R]]
define ptr @provenance(ptr %begin, ptr %end) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %begin, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %at, i64 1
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  ret ptr %next
}

; CHECK-LABEL: @hard_and_soft(
; CHECK:        [[SOFT:%.*]] = mul i32 %n, 5
; CHECK:        add i32 %hard.next, [[SOFT]]
; UNUSED-LABEL: @hard_and_soft(
; UNUSED:       [[SOFT:%.*]] = mul i32 %n, 5
; UNUSED:       add i32 %hard.next, [[SOFT]]
define i32 @hard_and_soft(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %hard = phi i32 [ 0, %entry ], [ %hard.next, %loop ]
  %soft = phi i32 [ 0, %entry ], [ %soft.next, %loop ]
  %hard.next = add i32 %hard, 3
  %soft.next = add i32 %soft, 5
  call void @use(i32 %hard.next)
  %i.next = add i32 %i, 1
  %again = icmp ne i32 %i.next, %n
  br i1 %again, label %loop, label %exit
exit:
  %r = add i32 %hard.next, %soft.next
  ret i32 %r
}

; CHECK-LABEL: @simulated(
; CHECK:        ret i32 243
define i32 @simulated() {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %next, %loop ]
  %next = mul i32 %x, 3
  %again = icmp ult i32 %next, 100
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %next
}

; With no iteration the result is 3, even if the step is poison.
; CHECK-LABEL: @unused_step(
; CHECK:        freeze i32 %step
; CHECK-NOT:    %step
; CHECK:        ret i32
define i32 @unused_step(i32 %step, i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 5, %entry ], [ %i.next, %loop ]
  %sum = phi i32 [ 3, %entry ], [ %sum.next, %loop ]
  %sum.next = add i32 %sum, %step
  %i.next = add i32 %i, 1
  %again = icmp ult i32 %i, %n
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %sum
}
