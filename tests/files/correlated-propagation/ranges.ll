; RUN: %opt -passes=correlated-propagation -S %s | FileCheck %s

declare void @take(...)

; CHECK-LABEL: @in_bounds(
; CHECK: %next = add nuw nsw i64 %i, 1
; CHECK-NEXT: [[NARROW:%.*]] = trunc i64 %i to i8
; CHECK-NEXT: urem i8 [[NARROW]], 7
; CHECK: @take(i1 true, i64 %next
define void @in_bounds(i64 %i) {
  %c = icmp ult i64 %i, 100
  br i1 %c, label %inside, label %done
inside:
  %next = add i64 %i, 1
  %rest = srem i64 %i, 7
  %check = icmp ult i64 %next, 101
  call void (...) @take(i1 %check, i64 %next, i64 %rest)
  br label %done
done:
  ret void
}

; CHECK-LABEL: @either_way(
; CHECK: switch i32 %x, label %[[NEVER:.*]] [
; CHECK-NEXT: i32 1, label %one
; CHECK-NEXT: i32 2, label %done
; CHECK-NEXT: ]
; CHECK: [[NEVER]]:
; CHECK-NEXT: unreachable
define void @either_way(i32 %x) {
  %a = icmp eq i32 %x, 1
  br i1 %a, label %join, label %second
second:
  %b = icmp eq i32 %x, 2
  br i1 %b, label %join, label %done
join:
  switch i32 %x, label %one [ i32 1, label %one  i32 2, label %done  i32 3, label %done ]
one:
  call void (...) @take()
  br label %done
done:
  ret void
}

; An assumption must not prove its own condition.
; CHECK-LABEL: @assumed(
; CHECK: @llvm.assume(i1 %c)
; CHECK-NEXT: ret i1 false
define i1 @assumed(ptr %p) {
  %c = icmp ne ptr %p, null
  call void @llvm.assume(i1 %c)
  %is_null = icmp eq ptr %p, null
  ret i1 %is_null
}

; CHECK-LABEL: @undef_is_in_no_range(
; CHECK: and i32 %v, 255
define i32 @undef_is_in_no_range(i1 %c, i8 %x) {
entry:
  br i1 %c, label %byte, label %join
byte:
  %wide = zext i8 %x to i32
  br label %join
join:
  %v = phi i32 [ %wide, %byte ], [ undef, %entry ]
  %r = and i32 %v, 255
  ret i32 %r
}
