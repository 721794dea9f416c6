; RUN: %opt -passes='simplifycfg<hoist-common-insts;sink-common-insts>' -S %s | FileCheck %s

declare void @left()
declare void @right()
declare void @take(i32)

; CHECK-LABEL: @both_ends(
; CHECK-NEXT: %a = add nuw i32 %x, 1
; CHECK-NEXT: br i1 %c
; CHECK: [[ARG:%.*]] = phi i32
; CHECK-NEXT: call void @take(i32 [[ARG]])
; CHECK-NEXT: ret void
define void @both_ends(i1 %c, i32 %x) {
  br i1 %c, label %l, label %r
l:
  %a = add nuw nsw i32 %x, 1
  call void @left()
  call void @take(i32 %a)
  br label %join
r:
  %b = add nuw i32 1, %x
  call void @right()
  call void @take(i32 7)
  br label %join
join:
  ret void
}

; CHECK-LABEL: @load_stays_behind_calls(
; CHECK-NEXT: br i1 %c
define i32 @load_stays_behind_calls(i1 %c, ptr %p) {
  br i1 %c, label %l, label %r
l:
  call void @left()
  %a = load i32, ptr %p
  call void @left()
  ret i32 %a
r:
  call void @right()
  %b = load i32, ptr %p
  call void @right()
  ret i32 %b
}

; A phi of the two addresses would keep `sroa` from the caller's object once this is inlined.
; CHECK-LABEL: @stores_to_different_fields(
; CHECK-NOT: phi ptr
; CHECK: ret void
define void @stores_to_different_fields(i1 %c, ptr %out) {
  br i1 %c, label %l, label %r
l:
  call void @left()
  store i32 1, ptr %out
  br label %join
r:
  call void @right()
  %second = getelementptr i8, ptr %out, i64 4
  store i32 1, ptr %second
  br label %join
join:
  ret void
}

declare void @panic(i32) noreturn

; CHECK-LABEL: @panics(
; CHECK: [[LINE:%.*]] = select i1 %c, i32 10, i32 20
; CHECK-NEXT: invoke void @panic(i32 [[LINE]])
; CHECK-NOT: invoke
define void @panics(i1 %c, i32 %x) personality ptr @left {
  br i1 %c, label %l, label %r
l:
  invoke void @panic(i32 10) to label %never unwind label %pad
r:
  invoke void @panic(i32 20) to label %never unwind label %pad
never:
  unreachable
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @right()
  resume { ptr, i32 } %exception
}
