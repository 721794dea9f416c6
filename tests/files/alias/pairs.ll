; Each function stores 1, writes elsewhere and loads again: it returns 1 exactly if the two are known to be apart.
; RUN: %opt -passes=gvn -S %s | FileCheck %s
target datalayout = "e-n8:16:32:64"

declare void @keep(ptr)
declare void @look(ptr captures(address, read_provenance) readonly)
declare void @clobber()

; CHECK-LABEL: @other_field_of_any_element(
; CHECK: ret i32 1
define i32 @other_field_of_any_element(ptr %p, i64 %i, i64 %j) {
  %a = getelementptr inbounds [3 x i32], ptr %p, i64 %i, i64 0
  %b = getelementptr inbounds [3 x i32], ptr %p, i64 %j, i64 1
  store i32 1, ptr %a
  store i32 2, ptr %b
  %v = load i32, ptr %a
  ret i32 %v
}

; Multiples of 12 wrap around to any multiple of 4.
; CHECK-LABEL: @stride_may_wrap(
; CHECK: ret i32 %v
define i32 @stride_may_wrap(ptr %p, i64 %i, i64 %j) {
  %a = getelementptr [3 x i32], ptr %p, i64 %i, i64 0
  %b = getelementptr [3 x i32], ptr %p, i64 %j, i64 1
  store i32 1, ptr %a
  store i32 2, ptr %b
  %v = load i32, ptr %a
  ret i32 %v
}

; CHECK-LABEL: @narrow_index_may_wrap(
; CHECK: ret i8 %v
define i8 @narrow_index_may_wrap(ptr %p, i8 %i) {
  %next = add i8 %i, 1
  %a = getelementptr i8, ptr %p, i8 %next
  %at = getelementptr i8, ptr %p, i8 %i
  %b = getelementptr i8, ptr %at, i64 -255
  store i8 1, ptr %a
  store i8 2, ptr %b
  %v = load i8, ptr %a
  ret i8 %v
}

; CHECK-LABEL: @array_after_the_field(
; CHECK: ret i32 1
define i32 @array_after_the_field(ptr %p, i8 %byte) {
  %i = zext i8 %byte to i64
  %b = getelementptr { i32, [256 x i32] }, ptr %p, i64 0, i32 1, i64 %i
  store i32 1, ptr %p
  store i32 2, ptr %b
  %v = load i32, ptr %p
  ret i32 %v
}

; CHECK-LABEL: @escapes_later(
; CHECK: ret i32 1
define i32 @escapes_later() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @look(ptr %a)
  call void @clobber()
  %v = load i32, ptr %a
  call void @keep(ptr %a)
  ret i32 %v
}

; CHECK-LABEL: @escaped_in_the_last_iteration(
; CHECK: ret i32 %v
define i32 @escaped_in_the_last_iteration(i1 %c) {
  %a = alloca i32
  br label %loop
loop:
  store i32 1, ptr %a
  call void @clobber()
  %v = load i32, ptr %a
  call void @keep(ptr %a)
  br i1 %c, label %loop, label %exit
exit:
  ret i32 %v
}

; CHECK-LABEL: @other_field_by_type(
; CHECK: ret i32 1
define i32 @other_field_by_type(ptr %a, ptr %b) {
  store i32 1, ptr %a, !tbaa !4
  store i32 2, ptr %b, !tbaa !5
  %v = load i32, ptr %a, !tbaa !4
  ret i32 %v
}

; CHECK-LABEL: @bytes_alias_any_type(
; CHECK: ret i32 %v
define i32 @bytes_alias_any_type(ptr %a, ptr %b) {
  store i32 1, ptr %a, !tbaa !4
  store i8 2, ptr %b, !tbaa !6
  %v = load i32, ptr %a, !tbaa !4
  ret i32 %v
}

; CHECK-LABEL: @apart_by_scope(
; CHECK: ret i32 1
define i32 @apart_by_scope(ptr %a, ptr %b) {
  store i32 1, ptr %a, !alias.scope !9
  store i32 2, ptr %b, !noalias !9
  %v = load i32, ptr %a, !alias.scope !9
  ret i32 %v
}

; The scope starts anew in each iteration, so it says nothing of the previous one's store.
; CHECK-LABEL: @scope_of_one_iteration(
; CHECK: store i32 2
; CHECK: load i32, ptr %a
define i32 @scope_of_one_iteration(ptr %a, ptr %b, i1 %c) {
  store i32 1, ptr %a
  br label %loop
loop:
  call void @llvm.experimental.noalias.scope.decl(metadata !9)
  br i1 %c, label %write, label %read
write:
  store i32 2, ptr %b, !noalias !9
  br label %loop
read:
  %v = load i32, ptr %a, !alias.scope !9
  ret i32 %v
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"pair", !2, i64 0, !2, i64 4}
!4 = !{!3, !2, i64 0}
!5 = !{!3, !2, i64 4}
!6 = !{!1, !1, i64 0}
!7 = distinct !{!7}
!8 = distinct !{!8, !7}
!9 = !{!8}
