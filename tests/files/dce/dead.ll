; RUN: %opt -passes=dce -S %s | FileCheck %s

declare ptr @malloc(i64)
declare i32 @unknown()

; CHECK-LABEL: @f(
; CHECK-NEXT: load volatile
; CHECK-NEXT: call i32 @unknown()
; CHECK-NEXT: ret void
define void @f(ptr %p) {
  %a = load i64, ptr %p
  %b = add i64 %a, 1
  %memory = call ptr @malloc(i64 %b)
  %c = load volatile i32, ptr %p
  %d = call i32 @unknown()
  ret void
}
