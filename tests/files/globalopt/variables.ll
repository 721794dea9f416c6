; RUN: %opt -passes=globalopt -verify-each -S %s | FileCheck %s
; CHECK-DAG: @never_written = internal unnamed_addr constant i32 5
; CHECK-DAG: @escapes = internal global i32 5
; CHECK-DAG: @chosen = internal unnamed_addr global i32 0
; CHECK-DAG: @pair.0 = internal unnamed_addr global i32 1
; CHECK-DAG: @pair.1 = internal unnamed_addr constant i32 2
@never_written = internal global i32 5
@never_read = internal global i32 0
@escapes = internal global i32 5
@chosen = internal global i32 0
@pair = internal global { i32, i32 } { i32 1, i32 2 }
@short_name = internal alias i32 (), ptr @helper
declare void @use(ptr, i32)

; CHECK-LABEL: define internal fastcc i32 @helper() unnamed_addr
; CHECK-NEXT: ret i32 5
define internal i32 @helper() {
  store i32 5, ptr @never_written
  %value = load i32, ptr @never_written
  ret i32 %value
}

; CHECK-LABEL: define i32 @accesses(
; CHECK-NEXT: %value = call fastcc i32 @helper()
; CHECK-NEXT: %target = select
; CHECK-NEXT: store i32 %x, ptr %target
; CHECK-NEXT: %first = load i32, ptr @pair.0
; CHECK-NEXT: store i32 %x, ptr @pair.0
; CHECK-NEXT: call void @use(ptr @escapes, i32 2)
define i32 @accesses(i32 %x, i1 %which, ptr %other) {
  %value = call i32 @short_name()
  store i32 %x, ptr @never_read
  %target = select i1 %which, ptr @chosen, ptr %other
  store i32 %x, ptr %target
  %first = load i32, ptr @pair
  store i32 %x, ptr @pair
  %second = load i32, ptr getelementptr (i8, ptr @pair, i64 4)
  call void @use(ptr @escapes, i32 %second)
  ret i32 %first
}
