; RUN: %opt -passes=inline -inline-threshold=0 -S %s | FileCheck %s
; Inlining every link into the next would take quadratic time, so a long chain of last calls is cut now and then.
; CHECK-NOT: define
; CHECK: define internal void @link16()
; CHECK-NOT: define
; CHECK: define void @top()
declare void @work()
define internal void @link0() {
  call void @work()
  call void @work()
  ret void
}
define internal void @link1() { call void @link0() ret void }
define internal void @link2() { call void @link1() ret void }
define internal void @link3() { call void @link2() ret void }
define internal void @link4() { call void @link3() ret void }
define internal void @link5() { call void @link4() ret void }
define internal void @link6() { call void @link5() ret void }
define internal void @link7() { call void @link6() ret void }
define internal void @link8() { call void @link7() ret void }
define internal void @link9() { call void @link8() ret void }
define internal void @link10() { call void @link9() ret void }
define internal void @link11() { call void @link10() ret void }
define internal void @link12() { call void @link11() ret void }
define internal void @link13() { call void @link12() ret void }
define internal void @link14() { call void @link13() ret void }
define internal void @link15() { call void @link14() ret void }
define internal void @link16() { call void @link15() ret void }
define internal void @link17() { call void @link16() ret void }
define internal void @link18() { call void @link17() ret void }
define internal void @link19() { call void @link18() ret void }
define void @top() { call void @link19() ret void }
