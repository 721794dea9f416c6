; RUN: %opt -passes=loop-idiom -S %s | FileCheck %s

; CHECK-LABEL: @fill(
; CHECK: call void @llvm.memset.p0.i64(ptr align 4 %p, i8 -1, i64 400, i1 false)
; CHECK-NOT: store
define void @fill(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 -1, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @fill_pairs(
; CHECK: call void @llvm.memset.p0.i64(ptr align 4 %p, i8 0, i64 800, i1 false)
; CHECK-NOT: store
define void @fill_pairs(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds [2 x i32], ptr %p, i64 %i
  %second = getelementptr inbounds i32, ptr %to, i64 1
  store i32 0, ptr %second
  store i32 0, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @gaps(
; CHECK-NOT: call
; CHECK: store
define void @gaps(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds [2 x i32], ptr %p, i64 %i
  store i32 0, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @copy(
; CHECK: call void @llvm.memcpy.p0.p0.i64(ptr align 4 %p, ptr align 4 %q, i64 400, i1 false)
define void @copy(ptr noalias %p, ptr %q) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  %from = getelementptr inbounds i32, ptr %q, i64 %i
  %v = load i32, ptr %from
  store i32 %v, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @may_overlap(
; CHECK-NOT: call
; CHECK: store
define void @may_overlap(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  %from = getelementptr inbounds i32, ptr %q, i64 %i
  %v = load i32, ptr %from
  store i32 %v, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @shift_down(
; CHECK: call void @llvm.memmove
define void @shift_down(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  %from = getelementptr inbounds i32, ptr %p, i64 %next
  %v = load i32, ptr %from
  store i32 %v, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @smear_up(
; CHECK-NOT: call
; CHECK: store
define void @smear_up(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %next
  %from = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %from
  store i32 %v, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @freestanding(
; CHECK-NOT: call
; CHECK: store
define void @freestanding(ptr %p) "no-builtins" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 0, ptr %to
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @rows(
; CHECK: call void @llvm.memset.p0.i64(ptr align 4 %p, i8 0, i64 1280, i1 false)
; CHECK-NOT: call
; CHECK: ret void
define void @rows(ptr %p) {
entry:
  br label %row
row:
  %i = phi i64 [ 0, %entry ], [ %next_row, %row_end ]
  br label %column
column:
  %j = phi i64 [ 0, %row ], [ %next_column, %column ]
  %to = getelementptr inbounds [32 x i32], ptr %p, i64 %i, i64 %j
  store i32 0, ptr %to
  %next_column = add nuw nsw i64 %j, 1
  %more_columns = icmp ult i64 %next_column, 32
  br i1 %more_columns, label %column, label %row_end
row_end:
  %next_row = add nuw nsw i64 %i, 1
  %more_rows = icmp ult i64 %next_row, 10
  br i1 %more_rows, label %row, label %done
done:
  ret void
}
