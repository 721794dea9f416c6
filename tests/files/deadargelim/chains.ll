; RUN: %opt -passes=deadargelim -verify-each -S %s | FileCheck %s
declare void @use(i32)
@pointer = global ptr @address_taken

; A parameter that only goes round the recursion and into an unused result is dead.
; CHECK-LABEL: define internal void @recursive(i32 noundef %used)
; CHECK: call void @recursive(i32 %used)
; CHECK-NEXT: ret void
define internal noundef i32 @recursive(i32 returned %passed, i32 noundef %used) {
  call void @use(i32 %used)
  %result = call i32 @recursive(i32 %passed, i32 %used)
  ret i32 %passed
}

; CHECK: define internal void @address_taken(i32 %unused)
define internal void @address_taken(i32 %unused) { ret void }

; CHECK: define internal i32 @tail_called(i32 %unused)
define internal i32 @tail_called(i32 %unused) { ret i32 0 }

; CHECK-LABEL: define i32 @caller(
; CHECK-NEXT: call void @recursive(i32 2)
define i32 @caller(i32 %x) {
  %ignored = call noundef i32 @recursive(i32 1, i32 2)
  %result = musttail call i32 @tail_called(i32 %x)
  ret i32 %result
}
