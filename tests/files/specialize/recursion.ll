; The callback is built in, but not the counter, and the remark gives the verdict.
; RUN: %opt -passes=ipsccp -S %s | FileCheck %s --implicit-check-not='@repeat('
; RUN: %opt -passes=ipsccp -pass-remarks=function-specialization -disable-output %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: %opt -passes='ipsccp<no-func-spec>' -S %s | FileCheck %s --check-prefix=OFF --implicit-check-not=specialized

; CHECK: define internal void @repeat.specialized.1(
; CHECK: call void @tick(i32 %n)
; CHECK: call void @repeat.specialized.1(i32 %less,
; CHECK: define internal void @repeat.specialized.2(
; CHECK: call void @tock(i32 %n)
; CHECK-NOT: define

; REMARK-DAG: repeat(#1 = @tick) with gain {{[0-9]+}}, rank 1: specialized
; REMARK-DAG: repeat(#1 = @tock) with gain {{[0-9]+}}, rank 2: specialized

; OFF: call void %step(

declare void @tick(i32)
declare void @tock(i32)

define void @user() {
  call void @repeat(i32 100, ptr @tock)
  call void @repeat(i32 200, ptr @tick)
  ret void
}

define internal void @repeat(i32 %n, ptr %step) {
entry:
  call void %step(i32 %n)
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %deeper
deeper:
  %less = sub i32 %n, 1
  call void @repeat(i32 %less, ptr %step)
  br label %exit
exit:
  ret void
}
