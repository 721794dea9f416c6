; RUN: %opt -passes=adce,simplifycfg -S %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @dead_cycle_and_branch(
; CHECK: loop:
; CHECK-NEXT: %again = call i1 @more()
; CHECK-NEXT: br i1 %again, label %loop, label %done
define void @dead_cycle_and_branch(i32 %x) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 1, %entry ], [ %next, %latch ]
  %big = icmp ugt i32 %sum, 9
  br i1 %big, label %reduce, label %latch
reduce:
  %less = udiv i32 %x, %sum
  br label %latch
latch:
  %next = phi i32 [ %less, %reduce ], [ %x, %loop ]
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @may_never_end(
; CHECK: br i1 %c, label %spin, label %done
define void @may_never_end(i1 %c) {
  br i1 %c, label %spin, label %done
spin:
  br label %spin
done:
  ret void
}
