; RUN: %opt -passes=loop-deletion -S %s | FileCheck %s

declare void @effect()

; CHECK-LABEL: @counted(
; CHECK-NEXT: entry:
; CHECK-NEXT:   %r = mul i32 %n, 3
; CHECK-NEXT:   br label %exit
define i32 @counted(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %r = mul i32 %n, 3
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %r
}

; CHECK-LABEL: @may_not_end(
; CHECK:        load ptr
define void @may_not_end(ptr %list) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %list, %entry ], [ %next, %loop ]
  %next = load ptr, ptr %at
  %done = icmp eq ptr %next, null
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @must_end(
; CHECK-NOT:    load
; CHECK:        ret void
define void @must_end(ptr %list) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %list, %entry ], [ %next, %loop ]
  %next = load ptr, ptr %at
  %done = icmp eq ptr %next, null
  br i1 %done, label %exit, label %loop, !llvm.loop !0
exit:
  ret void
}

; CHECK-LABEL: @spins(
; CHECK:        load atomic
define void @spins(ptr %flag) mustprogress {
entry:
  br label %loop
loop:
  %seen = load atomic i8, ptr %flag acquire, align 1
  %done = icmp ne i8 %seen, 0
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @runs_once(
; CHECK:        call void @effect()
; CHECK-NEXT:   br label %exit
define void @runs_once(i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %next = mul i32 %i, %step
  call void @effect()
  %again = icmp ugt i32 %i, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
