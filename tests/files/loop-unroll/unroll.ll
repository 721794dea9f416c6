; RUN: %opt -passes=loop-unroll -S %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare void @work(i32)

; CHECK-LABEL: @three_trips(
; CHECK: call void @work(i32 0)
; CHECK-NEXT: call void @work(i32 1)
; CHECK-NEXT: call void @work(i32 2)
; CHECK-NOT: call
; CHECK: ret void
define void @three_trips() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @work(i32 %i)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @forbidden(
; CHECK: call void @work(i32 %i)
define void @forbidden() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @work(i32 %i)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

; CHECK-LABEL: @first_iteration_differs(
; CHECK: call void @work(i32 1)
; CHECK: %first = phi i32 [ 0, %{{.*}} ], [ 0, %{{.*}} ]
define void @first_iteration_differs(ptr %p) {
entry:
  br label %loop
loop:
  %first = phi i32 [ 1, %entry ], [ 0, %loop ]
  call void @work(i32 %first)
  %more = load i1, ptr %p
  br i1 %more, label %loop, label %done
done:
  ret void
}

; Two copies at a time, then one more for an odd count. A single iteration takes no back edge, and skips the pairs.
; CHECK-LABEL: @pairs(
; CHECK: icmp ult i32 {{.*}}, 1
; CHECK: call void @work
; CHECK-NOT: br
; CHECK: call void @work
; CHECK: br i1
; CHECK: call void @work
; CHECK-NOT: call
; CHECK: ret void
define void @pairs(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @work(i32 %i)
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !2
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.count", i32 2}
