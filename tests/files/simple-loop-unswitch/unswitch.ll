; RUN: %opt -passes='simple-loop-unswitch<nontrivial>' -S %s | FileCheck %s

declare i1 @left()
declare i1 @right()

; CHECK-LABEL: @exit_before_any_effect(
; CHECK-NEXT: entry:
; CHECK-NEXT: br i1 %stop, label %done, label
; CHECK-NOT: br i1 %stop
; CHECK: done:
; CHECK-NEXT: phi i32 [ 3, %entry ]
define i32 @exit_before_any_effect(i1 %stop) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 3, %entry ], [ %next, %body ]
  br i1 %stop, label %done, label %body
body:
  call i1 @left()
  %next = add i32 %i, 1
  br label %loop
done:
  ret i32 %i
}

; The branch might never have run, so its condition is frozen.
; CHECK-LABEL: @one_copy_for_each_side(
; CHECK: [[FROZEN:%.*]] = freeze i1 %which
; CHECK-NEXT: br i1 [[FROZEN]]
; CHECK-NOT: %which
; CHECK: ret void
define void @one_copy_for_each_side(i1 %which) {
entry:
  br label %loop
loop:
  %stay = call i1 @left()
  br i1 %stay, label %choose, label %done
choose:
  br i1 %which, label %extra, label %latch
extra:
  call i1 @right()
  br label %latch
latch:
  br label %loop
done:
  ret void
}
