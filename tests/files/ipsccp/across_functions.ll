; RUN: %opt -passes='ipsccp<no-func-spec>' -S %s | FileCheck %s

@mode = internal global i32 3
@shared = internal global i32 3
@pointer = global ptr @escapes

declare void @leak(ptr)

; CHECK-LABEL: @pair(i32 range(i32 1, 6) %x)
define internal { i32, i1 } @pair(i32 %x) {
  %large = icmp ugt i32 %x, 9
  %a = insertvalue { i32, i1 } poison, i32 %x, 0
  %b = insertvalue { i32, i1 } %a, i1 %large, 1
  ret { i32, i1 } %b
}

; CHECK-LABEL: @fields(
; CHECK: ret i1 false
define i1 @fields() {
  %a = call { i32, i1 } @pair(i32 1)
  %b = call { i32, i1 } @pair(i32 5)
  %r = extractvalue { i32, i1 } %b, 1
  ret i1 %r
}

; CHECK-LABEL: @variables(
; CHECK-NOT: @mode
; CHECK: %r = add i32 3, %b
define i32 @variables() {
  store i32 3, ptr @mode
  call void @leak(ptr @shared)
  %a = load i32, ptr @mode
  %b = load i32, ptr @shared
  %r = add i32 %a, %b
  ret i32 %r
}

; CHECK-LABEL: @escapes(
; CHECK-NEXT: ret i32 %x
define internal i32 @escapes(i32 %x) {
  ret i32 %x
}

; CHECK-LABEL: @calls_escaped(
; CHECK: ret i32 %r
define i32 @calls_escaped() {
  %r = call i32 @escapes(i32 7)
  ret i32 %r
}
