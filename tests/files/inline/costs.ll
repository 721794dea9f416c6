; RUN: %opt -passes=inline -inline-threshold=20 -inlinehint-threshold=200 -S %s | FileCheck %s
; RUN: %opt -passes=inline -inline-threshold=20 -pass-remarks-missed=inline -disable-output %s 2>&1 | FileCheck --check-prefix=REMARK %s
target triple = "x86_64-unknown-linux-gnu"
declare void @work(i32)
declare void @abort() noreturn

define i32 @cheap_for_zero(i32 %mode) {
  %is_zero = icmp eq i32 %mode, 0
  br i1 %is_zero, label %quick, label %slow
quick:
  ret i32 1
slow:
  call void @work(i32 1)
  call void @work(i32 2)
  call void @work(i32 3)
  ret i32 2
}

; CHECK-LABEL: define i32 @constant_argument(
; CHECK-NEXT: call i32 @cheap_for_zero(i32 %mode)
; CHECK-NOT: call
; CHECK: ret i32 1
; REMARK: 'cheap_for_zero' not inlined into 'constant_argument' (cost=80, threshold=20)
define i32 @constant_argument(i32 %mode) {
  %unknown = call i32 @cheap_for_zero(i32 %mode)
  %known = call i32 @cheap_for_zero(i32 0)
  ret i32 %known
}

define void @hinted() inlinehint {
  call void @work(i32 1)
  call void @work(i32 2)
  call void @work(i32 3)
  ret void
}

; CHECK-LABEL: define void @hints_and_cold_sites(
; CHECK-NEXT: call void @work(i32 1)
; CHECK: rare:
; CHECK-NEXT: call void @hinted()
; CHECK: fatal:
; CHECK-NEXT: call void @hinted()
define void @hints_and_cold_sites(i1 %a, i1 %b) {
  call void @hinted()
  br i1 %a, label %rare, label %next, !prof !{!"branch_weights", i32 1, i32 2000}
rare:
  call void @hinted()
  br label %next
next:
  br i1 %b, label %fatal, label %done
fatal:
  call void @hinted()
  call void @abort()
  unreachable
done:
  ret void
}

; CHECK-NOT: @called_once
define internal void @called_once() {
  call void @work(i32 7)
  call void @work(i32 8)
  call void @work(i32 9)
  ret void
}

; CHECK-LABEL: define void @last_call(
; CHECK-NEXT: call void @work(i32 7)
define void @last_call() {
  call void @called_once()
  ret void
}

define weak void @replaceable() { ret void }
define void @needs_avx() "target-features"="+avx" { ret void }
define void @needs_sse2() "target-features"="+sse,+sse2" { ret void }

; CHECK-LABEL: define void @baseline(
; CHECK-NEXT: call void @replaceable()
; CHECK-NEXT: call void @needs_avx()
; CHECK-NEXT: ret void
define void @baseline() "target-cpu"="x86-64" {
  call void @replaceable()
  call void @needs_avx()
  call void @needs_sse2()
  ret void
}

; CHECK-LABEL: define void @has_avx2(
; CHECK-NEXT: ret void
define void @has_avx2() "target-features"="+avx2" {
  call void @needs_avx()
  ret void
}

; CHECK-LABEL: define void @turns_sse2_off(
; CHECK-NEXT: call void @needs_sse2()
define void @turns_sse2_off() "target-features"="-sse2" {
  call void @needs_sse2()
  ret void
}
