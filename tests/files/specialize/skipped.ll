; RUN: %opt -passes=ipsccp -force-specialization -S %s | FileCheck %s --implicit-check-not=.specialized
; RUN: %opt -passes=ipsccp -force-specialization -funcspec-on-address -S %s | FileCheck %s --check-prefix=ADDRESS

; CHECK: define i32 @user(
; ADDRESS: call i32 @reads.specialized.1(ptr @mutable)

@mutable = global i32 0

declare i32 @once(i32) noduplicate

define i32 @small(i32 %x) optsize {
  ret i32 %x
}

define i32 @unique(i32 %x) {
  %r = call i32 @once(i32 %x)
  ret i32 %r
}

define i32 @ignores(i32 %x) {
  ret i32 0
}

define i32 @plain(i32 %x) {
  ret i32 %x
}

define i32 @reads(ptr %p) {
  %r = load i32, ptr %p
  ret i32 %r
}

define i32 @user() {
  call i32 @small(i32 1)
  call i32 @unique(i32 1)
  call i32 @ignores(i32 1)
  call i32 @plain(i32 poison)
  call i32 @plain(i32 1) minsize
  %r = call i32 @reads(ptr @mutable)
  ret i32 %r
}
