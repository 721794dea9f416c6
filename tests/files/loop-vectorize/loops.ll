; RUN: %opt -S -passes=loop-vectorize %s | FileCheck %s
; RUN: %opt -S -passes=loop-vectorize -vectorize-loops=false %s | FileCheck %s --check-prefix=OFF
; RUN: not %opt -passes=loop-vectorize -force-vector-width=3 %s 2>&1 | FileCheck %s --check-prefix=ERROR
; OFF-NOT: <8 x i32>
; OFF: load <2 x i64>
; ERROR: -force-vector-width is a power of two
target triple = "x86_64-unknown-linux-gnu"

; The store must not lead the load by 1 to 31 bytes.
; CHECK-LABEL: @may_overlap(
; CHECK: icmp ult i64 %{{.*}}, 31
; CHECK: add nsw <8 x i32>
; CHECK-NEXT: store <8 x i32>
; CHECK: store i32
define void @may_overlap(ptr %to, ptr %from, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %old = load i32, ptr %source
  %new = add nsw i32 %old, 1
  store i32 %new, ptr %target
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; The original is left the iteration that fails the check, or else the last.
; CHECK-LABEL: @checks_bounds(
; CHECK: select i1 %{{.*}}, i1 true,
; CHECK: store <8 x i32>
; CHECK: br label %loop
; CHECK: br i1 %is_within, label %access, label %panic
define void @checks_bounds(ptr %to, ptr %from, i64 noundef %length, i64 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %access ]
  %is_within = icmp ult i64 %i, %length
  br i1 %is_within, label %access, label %panic
access:
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %old = load i32, ptr %source
  store i32 %old, ptr %target
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
panic:
  call void @llvm.trap()
  unreachable
exit:
  ret void
}

; CHECK-LABEL: @feeds_itself(
; CHECK-NOT: x i32>
; CHECK: ret void
define void @feeds_itself(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %p, i64 %i
  %target = getelementptr i8, ptr %source, i64 28
  %old = load i32, ptr %source
  store i32 %old, ptr %target
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; A lane's sum may overflow where the whole does not. Nothing is left over for the original.
; CHECK-LABEL: @sum(
; CHECK: add <8 x i32>
; CHECK: call i32 @llvm.vector.reduce.add.v8i32
; CHECK-NOT: load i32
; CHECK: ret i32
define i32 @sum(ptr %p, i32 %start) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ %start, %entry ], [ %more, %loop ]
  %source = getelementptr i32, ptr %p, i64 %i
  %term = load i32, ptr %source
  %more = add nsw i32 %total, %term
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

; CHECK-LABEL: @ordered_sum(
; CHECK-NOT: x float>
; CHECK: ret float
define float @ordered_sum(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi float [ 0.0, %entry ], [ %more, %loop ]
  %source = getelementptr float, ptr %p, i64 %i
  %term = load float, ptr %source
  %more = fadd nnan ninf nsz float %total, %term
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop
exit:
  ret float %more
}

; CHECK-LABEL: @without_vector_registers(
; CHECK-NOT: x i32>
; CHECK: ret void
define void @without_vector_registers(ptr %p, i32 %x) "target-features"="-sse,+soft-float" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %target = getelementptr i32, ptr %p, i64 %i
  store i32 %x, ptr %target
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; A pragma outweighs the cost.
; CHECK-LABEL: @asked_for(
; CHECK: udiv <2 x i64>
define void @asked_for(ptr %p, i64 %x) optsize {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr i64, ptr %p, i64 %i
  %old = load i64, ptr %place
  %new = udiv i64 %old, %x
  store i64 %new, ptr %place
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.vectorize.width", i32 2}
