//! The clang driver under build systems and compiler launchers.

use std::net::{TcpListener, TcpStream};
use std::process::Child;
use std::time::Duration;

use crate::project::Project;

const MAIN: &str = "int answer(void);\nint main(void) { return answer(); }\n";
const ANSWER: &str = "int answer(void) { int sum = 0; for (int i = 0; i < 7; i++) sum += 6; return sum; }\n";

#[test]
fn make_builds_in_parallel() {
    let project = Project::new(&[("main.c", MAIN), ("answer.c", ANSWER), ("Makefile", "main: main.o answer.o\n")]);
    assert_eq!(project.run("make -s -j2 CC=ferropt-cc CFLAGS=-O2 && ./main").code, Some(42));
    assert_eq!(project.take_log().matches("ferropt -O2").count(), 2);
}

#[test]
fn cmake_takes_it_as_a_launcher() {
    let project = Project::new(&[
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nadd_executable(p main.cpp)\n"),
        ("limit.h", "constexpr int limit = 3;\n"),
        (
            "main.cpp",
            "#include <vector>\n#include \"limit.h\"\n\
            int main() { try { return std::vector<int>(limit).at(3); } catch (...) { return 42; } }\n",
        ),
    ]);
    project.ok("cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER=clang++-22 '-DCMAKE_CXX_COMPILER_LAUNCHER=ferropt;cc'");
    assert_eq!(project.run("ninja -C build && build/p").code, Some(42));
    assert!(project.take_log().contains("ferropt -O3"));
    project.write("limit.h", "constexpr int limit = 4;\n");
    project.ok("ninja -C build && build/p");
}

#[test]
fn ccache_keeps_its_results() {
    let project = Project::new(&[("main.c", MAIN), ("answer.c", ANSWER)]);
    let build =
        "CCACHE_DIR=$PWD/cache ccache ferropt-cc -O2 -c answer.c && clang-22 main.c answer.o && rm answer.o && ./a.out";
    for compilations in [1, 0] {
        assert_eq!(project.run(build).code, Some(42));
        assert_eq!(project.take_log().matches("ferropt -O2").count(), compilations);
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Its workers end with it only if it can handle the signal.
        _ = std::process::Command::new("kill").arg(self.0.id().to_string()).status();
        _ = self.0.wait();
    }
}

#[test]
fn distcc_runs_it_on_the_server() {
    let project = Project::new(&[("main.c", MAIN), ("answer.c", ANSWER)]);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // Started by root, the server runs as another user, who must reach the programs and the log.
    let start = format!(
        "mkdir bin; cp \"$(which ferropt)\" \"$(which ferropt-cc)\" bin; touch ferropt.log; chmod -R a+rwX .; echo $PWD/bin/ferropt-cc > allowed\n\
         DISTCC_CMDLIST=$PWD/allowed exec distccd --daemon --no-detach --log-stderr --log-level error --jobs 1 \
         --listen 127.0.0.1 --allow 127.0.0.1 --port {port}"
    );
    let _server = Server(project.command(&start).spawn().unwrap());
    let is_up = |_| {
        std::thread::sleep(Duration::from_millis(100));
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    };
    assert!((0..300).any(is_up), "distccd did not start");
    let settings = format!("DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:{port} DISTCC_FALLBACK=0");
    project.ok(&format!("{settings} distcc ferropt-cc -O2 -c answer.c -o answer.o"));
    assert_eq!(project.run("clang-22 main.c answer.o && ./a.out").code, Some(42));
    let log = project.take_log();
    assert!(log.lines().any(|line| line.starts_with("ferropt -O2") && line.contains("distccd_")), "{log}");
}
