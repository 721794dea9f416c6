; RUN: %opt -passes=loop-simplify,lcssa -S %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @two_latches_and_a_shared_exit(
; CHECK: br i1 %enter, label %loop.preheader, label %done
; CHECK: %i = phi i32 [ 0, %loop.preheader ], [ [[MERGED:%.*]], %loop.backedge ]
; CHECK: loop.backedge:
; CHECK-NEXT: [[MERGED]] = phi i32
; CHECK: done.loopexit:
; CHECK-NEXT: [[CLOSED:%.*]] = phi i32 [ %next, %second ]
; CHECK: phi i32 [ 7, %entry ], [ [[CLOSED]], %done.loopexit ]
define i32 @two_latches_and_a_shared_exit(i1 %enter) {
entry:
  br i1 %enter, label %loop, label %done
loop:
  %i = phi i32 [ 0, %entry ], [ 5, %loop ], [ %next, %second ]
  %again = call i1 @more()
  br i1 %again, label %loop, label %second
second:
  %next = add i32 %i, 1
  %stay = call i1 @more()
  br i1 %stay, label %loop, label %done
done:
  %result = phi i32 [ 7, %entry ], [ %next, %second ]
  ret i32 %result
}
