; RUN: %opt -passes=loop-simplify,licm -S %s | FileCheck %s

; Only one latch changes %limit, so the other makes an inner loop, out of which the product moves.
; CHECK-LABEL: @two_kinds_of_latch(
; CHECK:       head.outer:
; CHECK:       %square = mul
; CHECK:       head:
; CHECK-NEXT:  %i{{.*}} = phi
; CHECK-NOT:   mul
; CHECK:       ret
define void @two_kinds_of_latch(i32 %first) {
entry:
  br label %head
head:
  %limit = phi i32 [ %first, %entry ], [ %limit, %head ], [ %raised, %raise ]
  %i = phi i32 [ 0, %entry ], [ %next, %head ], [ %next, %raise ]
  %square = mul i32 %limit, %limit
  %next = add i32 %i, 1
  %again = call i1 @step(i32 %square, i32 %i)
  br i1 %again, label %head, label %raise
raise:
  %raised = call i32 @input()
  %is_done = icmp eq i32 %raised, 0
  br i1 %is_done, label %done, label %head
done:
  ret void
}

; CHECK-LABEL: @convergent(
; CHECK-NOT:   head.outer
; CHECK:       ret
define void @convergent(i32 %first) {
entry:
  br label %head
head:
  %limit = phi i32 [ %first, %entry ], [ %limit, %head ], [ %raised, %raise ]
  %again = call i1 @step(i32 %limit, i32 0) convergent
  br i1 %again, label %head, label %raise
raise:
  %raised = call i32 @input()
  %is_done = icmp eq i32 %raised, 0
  br i1 %is_done, label %done, label %head
done:
  ret void
}

declare i1 @step(i32, i32)
declare i32 @input()
