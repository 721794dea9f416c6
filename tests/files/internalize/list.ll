; RUN: %opt -passes=internalize -internalize-public-api-list='main,api_*' -S %s | FileCheck %s
; RUN: not %opt -passes=internalize -S %s 2>&1 | FileCheck --check-prefix=EMPTY %s
; EMPTY: no name would stay public
$api_group = comdat any
$alone = comdat any
; CHECK: @marked = global
; CHECK: @sibling = linkonce_odr global
@marked = global i32 0
@sibling = linkonce_odr global i32 0, comdat($api_group)
@llvm.used = appending global [1 x ptr] [ptr @marked], section "llvm.metadata"

; CHECK: define void @main()
; CHECK: define linkonce_odr void @api_group() comdat
; CHECK: define internal void @alone() {
; CHECK: declare void @outside()
define void @main() { ret void }
define linkonce_odr void @api_group() comdat { ret void }
define linkonce_odr hidden void @alone() comdat { ret void }
declare void @outside()
