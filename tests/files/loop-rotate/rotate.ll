; RUN: %opt -passes=loop-rotate -S %s | FileCheck %s

declare void @work(i32)
declare void @once() noduplicate

; CHECK-LABEL: @guarded(
; CHECK: [[GUARD:%.*]] = icmp slt i32 0, %n
; CHECK-NEXT: br i1 [[GUARD]], label %body.preheader, label %done{{$}}
; CHECK: body:
; CHECK: %next = add
; CHECK-NEXT: [[MORE:%.*]] = icmp slt i32 %next, %n
; CHECK-NEXT: br i1 [[MORE]], label %body, label %done.loopexit, !llvm.loop
; CHECK: {{^}}done:
; CHECK-NEXT: phi i32 {{.*}}[ 0, %entry ]
define i32 @guarded(i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  call void @work(i32 %i)
  %next = add i32 %i, 1
  br label %test, !llvm.loop !0
done:
  ret i32 %i
}

; CHECK-LABEL: @not_copied(
; CHECK: call void @once()
; CHECK-NOT: call void @once()
; CHECK: ret void
define void @not_copied(i1 %more) {
entry:
  br label %test
test:
  call void @once()
  br i1 %more, label %body, label %done
body:
  call void @work(i32 0)
  br label %test
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}

; CHECK-LABEL: @invariant_bound(
; CHECK: %n = load i32, ptr %bound
; CHECK-NOT: load
; CHECK: icmp slt i32 %next, %n
define void @invariant_bound(ptr %bound, ptr noalias %out) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %n = load i32, ptr %bound
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  store volatile i32 %i, ptr %out
  %next = add i32 %i, 1
  br label %test
done:
  ret void
}
