; RUN: %opt -passes='cgscc(inline,function(instcombine<no-verify-fixpoint>))' -inline-threshold=0 -S %s | FileCheck %s
; The function passes skip a thin link of a chain of last calls, but its code is optimized wherever it ends up.
declare void @work(i32)
declare void @abort() noreturn

define internal void @bulk(i32 %x) {
  %less = add i32 %x, -1
  call void @work(i32 %less)
  call void @work(i32 2)
  call void @work(i32 3)
  ret void
}

define internal void @thin(i32 %x) {
  %more = add i32 %x, 1
  call void @bulk(i32 %more)
  ret void
}

; CHECK-LABEL: define void @inlines_it(
; CHECK-NEXT: call void @work(i32 %x)
define void @inlines_it(i32 %x) {
  call void @thin(i32 %x)
  ret void
}

define internal void @other_bulk(i32 %x) {
  %less = add i32 %x, -1
  call void @work(i32 %less)
  call void @work(i32 2)
  call void @work(i32 3)
  ret void
}

; CHECK-LABEL: define internal void @other_thin(
; CHECK-NEXT: call void @work(i32 %x)
define internal void @other_thin(i32 %x) {
  %more = add i32 %x, 1
  call void @other_bulk(i32 %more)
  ret void
}

; CHECK-LABEL: define void @keeps_the_call(
; CHECK-NEXT: call void @other_thin(
define void @keeps_the_call(i32 %x) {
  call void @other_thin(i32 %x)
  call void @abort()
  unreachable
}
