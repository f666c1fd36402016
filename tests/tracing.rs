//! A binary of its own, because a subscriber changes how every thread's tiny copies run.

use std::sync::{Arc, Mutex};

use stridekit::{LayoutLeft, View, algorithm::parallel_for, body, deep_copy};
use tracing_subscriber::fmt::format::FmtSpan;

#[test]
fn spans_tell_label_bytes_and_strategy() {
    struct Log(Arc<Mutex<Vec<u8>>>);

    impl std::io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let log = Arc::new(Mutex::new(Vec::new()));
    let writer = {
        let log = log.clone();
        move || Log(log.clone())
    };
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(FmtSpan::NEW)
        .with_writer(writer)
        .finish();
    tracing::subscriber::with_default(subscriber, || {
        let src = View::<u16, 2>::zeros([2, 3]).unwrap().with_label("density");
        deep_copy(&mut src.mirror_as::<LayoutLeft, _>(src.space()).unwrap(), &src).unwrap();
        parallel_for([0..2, 1..3], body!(|[i, j]| src[[i, j]])).unwrap();
        for len in [3, 1000, 100_000] {
            let mut view = View::<f64, 1>::zeros([len]).unwrap().with_label("pressure");
            view.fill(1.0).unwrap();
            deep_copy(&mut view.clone(), &view).unwrap();
        }
    });
    let log = String::from_utf8(log.lock().unwrap().clone()).unwrap();
    assert!(log.contains(r#"allocate{label="density" bytes=12 space=Host}"#), "{log}");
    assert!(
        log.contains(r#"deep_copy{dst="density" src="density" bytes=12 strategy=Tiles}"#),
        "{log}"
    );
    assert!(
        log.contains(r#"loop{operation="parallel_for" file="tests/tracing.rs" line="#),
        "{log}"
    );
    assert!(log.contains("extents=[2, 2] on_gpu=false}"), "{log}");
    // Without a subscriber, each of these sizes has a short cut of its own.
    for bytes in [24, 8000, 800_000] {
        assert!(log.contains(&format!(r#"fill{{dst="pressure" bytes={bytes}}}"#)), "{log}");
        assert!(log.contains(&format!(r#"src="pressure" bytes={bytes} strategy=Memcpy"#)), "{log}");
    }
}
