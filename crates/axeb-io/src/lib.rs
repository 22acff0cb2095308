//! Matrix files and the problem gallery.
