; A value sinks when one user uses it twice, or a phi takes it twice from one block. An assume does not hold it back.
; RUN: %opt -passes=instcombine -S %s | FileCheck %s
; RUN: %opt -passes=instcombine -instcombine-code-sinking=false -S %s | FileCheck %s --check-prefix=OFF

declare void @pair(i32, i32)
declare void @take(ptr)

; CHECK-LABEL: @twice(
; CHECK: {{^}}then:
; CHECK-NEXT: mul
; OFF-LABEL: @twice(
; OFF: mul
; OFF: {{^}}then:
define void @twice(i32 %a, i32 %b, i1 %c) {
entry:
  %v = mul i32 %a, %b
  br i1 %c, label %then, label %exit
then:
  call void @pair(i32 %v, i32 %v)
  br label %exit
exit:
  ret void
}

; CHECK-LABEL: @same_edge_twice(
; CHECK: {{^}}pick:
; CHECK-NEXT: load
define i32 @same_edge_twice(ptr %p, i32 %k, i1 %c) {
entry:
  %v = load i32, ptr %p
  br i1 %c, label %pick, label %other
pick:
  switch i32 %k, label %other [ i32 4, label %exit
                                i32 9, label %exit ]
other:
  call void @pair(i32 %k, i32 0)
  br label %exit
exit:
  %r = phi i32 [ %v, %pick ], [ %v, %pick ], [ 0, %other ]
  ret i32 %r
}

; CHECK-LABEL: @assumed(
; CHECK: {{^}}then:
; CHECK-NEXT: getelementptr
define void @assumed(ptr %p, i64 %at, i1 %c) {
entry:
  %q = getelementptr i8, ptr %p, i64 %at
  call void @llvm.assume(i1 true) [ "align"(ptr %q, i64 8) ]
  br i1 %c, label %then, label %exit
then:
  call void @take(ptr %q)
  br label %exit
exit:
  ret void
}
