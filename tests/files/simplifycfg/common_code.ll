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
