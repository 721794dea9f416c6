; RUN: %opt -passes=lower-constant-intrinsics -verify-each -S %s | FileCheck %s
declare void @only_for_constants()
declare void @use(i64, i64, i64, i64)

; CHECK-LABEL: define void @dead_branch(
; CHECK-NOT: call
; CHECK: ret void
define void @dead_branch(i32 %x) {
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  %unknown = xor i1 %known, true
  br i1 %unknown, label %done, label %special
special:
  call void @only_for_constants()
  br label %done
done:
  ret void
}

; CHECK-LABEL: define void @sizes(
; CHECK: call void @use(i64 20, i64 6, i64 -1, i64 0)
define void @sizes(i1 %which, ptr %unknown) {
  %small = alloca [10 x i8]
  %large = alloca [24 x i8]
  %either = select i1 %which, ptr %small, ptr %large
  %inside = getelementptr i8, ptr %either, i64 4
  %most = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 false, i1 true, i1 false)
  %least = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 true, i1 true, i1 false)
  %any = call i64 @llvm.objectsize.i64.p0(ptr %unknown, i1 false, i1 true, i1 false)
  %none = call i64 @llvm.objectsize.i64.p0(ptr %unknown, i1 true, i1 true, i1 false)
  call void @use(i64 %most, i64 %least, i64 %any, i64 %none)
  ret void
}
