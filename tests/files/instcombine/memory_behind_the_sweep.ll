; RUN: %opt -passes='instcombine<verify-fixpoint>' -S %s | FileCheck %s

declare void @unknown()
declare void @take(i32)

; The escape comes round the loop, and goes only after the load has been visited.
; CHECK-LABEL: @escape_goes_later(
; CHECK-NOT: load
; CHECK: call void @take(i32 %x)
define void @escape_goes_later(i32 %x, ptr %out, i1 %again) {
entry:
  %variable = alloca i32
  br label %loop
loop:
  store i32 %x, ptr %variable
  call void @unknown()
  %seen = load i32, ptr %variable
  call void @take(i32 %seen)
  store ptr %variable, ptr %out
  store ptr null, ptr %out
  br i1 %again, label %loop, label %done
done:
  ret void
}

; The marker between the stores goes with its variable, once the last load of that is forwarded.
; CHECK-LABEL: @stores_become_neighbours(
; CHECK-NEXT: store i32 2, ptr %p
; CHECK-NEXT: ret i32 %x
define i32 @stores_become_neighbours(ptr %p, i32 %x) {
  %variable = alloca i32
  store i32 1, ptr %p
  call void @llvm.lifetime.start.p0(ptr %variable)
  store i32 2, ptr %p
  store i32 %x, ptr %variable
  %seen = load i32, ptr %variable
  ret i32 %seen
}
