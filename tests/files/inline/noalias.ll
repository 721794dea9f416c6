; RUN: %opt -passes=inline -S %s | FileCheck %s
declare void @keep(ptr)

define internal void @copy(ptr noalias %to, ptr %from) {
  %value = load i32, ptr %from
  store i32 %value, ptr %to
  ret void
}

; The promise holds within each call, so each gets a scope of its own.
; CHECK-LABEL: define void @twice(
; CHECK-NEXT: noalias.scope.decl(metadata [[FIRST:![0-9]+]])
; CHECK-NEXT: load i32, ptr %b, align 4, !noalias [[FIRST]]
; CHECK-NEXT: store {{.*}} ptr %a, align 4, !alias.scope [[FIRST]]
; CHECK-NOT: [[FIRST]]
; CHECK: ret void
define void @twice(ptr %a, ptr %b) {
  call void @copy(ptr %a, ptr %b)
  call void @copy(ptr %b, ptr %a)
  ret void
}

define internal void @leaks(ptr noalias %mine, ptr %slot) {
  store ptr %mine, ptr %slot
  %same = load ptr, ptr %slot
  store i32 1, ptr %same
  store i32 2, ptr %mine
  ret void
}

; CHECK-LABEL: define void @captured(
; CHECK: store i32 1, ptr %same, align 4{{$}}
define void @captured(ptr %a, ptr %b) {
  call void @leaks(ptr %a, ptr %b)
  ret void
}
