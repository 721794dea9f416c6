; RUN: %opt -passes=indvars -S %s | FileCheck %s
target datalayout = "n8:16:32:64"

declare void @use(i64)
declare void @fail() noreturn

; CHECK-LABEL: @widened(
; CHECK:        [[I:%.*]] = phi i64
; CHECK-NOT:    sext
; CHECK:        [[NEXT:%.*]] = add nuw nsw i64 [[I]], 1
; CHECK-NEXT:   icmp {{.*}} i64 [[NEXT]],
define void @widened(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %twice = shl nsw i32 %i, 1
  %wide = sext i32 %twice to i64
  call void @use(i64 %wide)
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @may_wrap(
; CHECK:        phi i32
; CHECK-NEXT:   zext i32 %i
define void @may_wrap(i32 %from, i32 %to) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %wide = zext i32 %i to i64
  call void @use(i64 %wide)
  %next = add i32 %i, 1
  %again = icmp ne i32 %next, %to
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; The last iteration does not step.
; CHECK-LABEL: @inclusive(
; CHECK:        %next = add nuw i32 %i, %step
define void @inclusive(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %again = icmp ult i32 %i, %n
  %step = zext i1 %again to i32
  %next = add nuw i32 %i, %step
  %wide = zext i32 %next to i64
  call void @use(i64 %wide)
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @merged(
; CHECK:        %i = phi i64
; CHECK-NOT:    phi
; CHECK:        call void @use(i64 %i)
define void @merged(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i64 [ 0, %entry ], [ %j.next, %loop ]
  call void @use(i64 %j)
  %i.next = add i64 %i, 1
  %j.next = add i64 %j, 1
  %again = icmp ne i64 %i.next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @bounds_check(
; CHECK-NOT:    @fail
; CHECK:        ret void
define void @bounds_check(i64 %len) {
entry:
  %is.empty = icmp eq i64 %len, 0
  br i1 %is.empty, label %exit, label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %inside = icmp ult i64 %i, %len
  br i1 %inside, label %body, label %panic
panic:
  call void @fail()
  unreachable
body:
  call void @use(i64 %i)
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %len
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @check_before_loop(
; CHECK:        [[PASSES:%.*]] = icmp ne i64 %len,
; CHECK:      loop:
; CHECK:        br i1 [[PASSES]], label %body, label %panic
define i8 @check_before_loop(ptr %p, i64 %len, i64 noundef %last) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi i8 [ 0, %entry ], [ %sum.next, %body ]
  %inside = icmp ult i64 %i, %len
  br i1 %inside, label %body, label %panic
panic:
  call void @fail()
  unreachable
body:
  %at = getelementptr i8, ptr %p, i64 %i
  %x = load i8, ptr %at
  %sum.next = add i8 %sum, %x
  %next = add i64 %i, 1
  %done = icmp eq i64 %i, %last
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %sum.next
}

; CHECK-LABEL: @equality(
; CHECK:        icmp ne i64 %next, %n
define void @equality(i64 %from, i64 %n) {
entry:
  %any = icmp slt i64 %from, %n
  br i1 %any, label %loop, label %exit
loop:
  %i = phi i64 [ %from, %entry ], [ %next, %loop ]
  call void @use(i64 %i)
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
